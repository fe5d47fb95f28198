package job

import (
	"cmp"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/paths"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/assembly"
	"github.com/sluice-xray/sluice/internal/job/shard"
	"github.com/sluice-xray/sluice/internal/pileup"
	"github.com/sluice-xray/sluice/photon"
)

type imagingReport struct {
	Image       string `json:"image_file,omitempty"`
	PhotonList  string `json:"photons_file,omitempty"`
	CountFrames string `json:"photon_counts_file,omitempty"`
	SavedTables string `json:"tables_file,omitempty"`
	imagingSettings
	imagingOutcome
}

// imagingSettings and imagingOutcome also go beside the outputs, so they hold
// nothing that depends on the threads or the time.
type imagingSettings struct {
	Sensor frame.Shape     `json:"sensor"`
	Zoom   int             `json:"zoom,omitempty"`
	Flat   paths.List      `json:"flat,omitempty"`
	Tables eta.Description `json:"tables,omitzero"`
	Gain   string          `json:"gain,omitempty"`
	Unit   photon.Unit     `json:"energy_unit,omitempty"`
	Lone   bool            `json:"lone,omitempty"`
	Dither eta.Dither      `json:"dither,omitempty"`
	Seed   uint64          `json:"seed"`

	PulseStep uint64 `json:"pulse_step,omitempty"`

	Assembly assembly.Record `json:"assembly,omitempty"`

	// These are for the parts of a batch job, and for what is merged.
	Data    []string     `json:"data,omitempty"`
	Reading Reading      `json:"reading,omitzero"`
	Origin  shard.Origin `json:"origin,omitzero"`
}

// listSettings are those of a list of photons.
type listSettings struct {
	imagingSettings
	FoundIn []foundIn `json:"found_in,omitempty"`
}

type imagingOutcome struct {
	eta.Totals
	// PileUp is estimated from the clusters where each is one photon, and else counted. Lost is then the share beyond their windows.
	PileUp     cluster.PileUp `json:"pile_up,omitzero"`
	Light      *photon.Light  `json:"light,omitempty"` // that Resolve expected
	Windows    []windowReport `json:"windows,omitempty"`
	FlatTotals *eta.Totals    `json:"flat_totals,omitempty"`
	Checkpoint int64          `json:"checkpoint_frames,omitempty"` // that it holds, if its stream had not ended
}

type windowReport struct {
	Energy     string          `json:"energy"`           // LO:HI, since JSON has no infinity
	Photons    int64           `json:"photons,omitzero"` // in its image
	Correction *eta.Correction `json:"correction,omitempty"`
}

const allEnergies = ":"

func (w windowReport) at() string {
	if w.Energy == allEnergies {
		return ""
	}
	return " at " + w.Energy
}

func (m *imaging) newReport(unit photon.Unit) imagingReport {
	o := m.options
	r := imagingReport{Image: m.path, PhotonList: m.Photons, CountFrames: m.PhotonCounts, SavedTables: m.WriteTables,
		imagingSettings: imagingSettings{Sensor: o.Shape, Zoom: o.Zoom, Flat: m.Flat, Gain: m.Gain, Unit: unit, Lone: m.Lone, Dither: cmp.Or(o.Dither, eta.Rounded), Seed: o.Seed,
			Assembly: m.behind.record()}}
	for _, window := range m.Energy {
		r.Windows = append(r.Windows, windowReport{Energy: window.text})
	}
	if r.Windows == nil {
		r.Windows = []windowReport{{Energy: allEnergies}}
	}
	return r
}

func (r imagingReport) written() []string {
	return []string{r.Image, r.PhotonList, r.CountFrames, r.SavedTables}
}

// hasPhotons reports whether photons were counted, rather than clusters.
func (r imagingReport) hasPhotons() bool {
	return r.Tables.Method == "" || r.Tables.Method == eta.Resolve
}

// given counts what there was to place.
func (r imagingReport) given() (count int64, noun string) {
	if r.hasPhotons() {
		return r.Photons, "photon"
	}
	return r.Clusters, "cluster"
}

// take fills in the totals.
func (r *imagingReport) take(t eta.Totals) {
	if r.Totals = t; !r.hasPhotons() {
		return
	}
	photons := float64(max(t.Photons-t.OffSensor, 1))
	r.PileUp = cluster.PileUp{Flux: pileup.Rounded(float64(t.Photons-t.OffSensor) / float64(max(t.Frames, 1)) / float64(r.Sensor.Pixels())), Overlapped: pileup.Rounded(float64(t.Overlapped) / photons),
		Lost: pileup.Rounded(float64(t.BeyondWindows) / (photons + float64(t.BeyondWindows)))}
}

func (r imagingReport) warnings() (all []error) {
	if count, noun := r.given(); r.Placed == 0 {
		all = append(all, fmt.Errorf("%s was placed", words.Pick(max(count, 1), "no "+noun, "none of the "+words.Grouped(count)+" "+noun+"s")))
	}
	if r.Light != nil && !pileup.HasLines(*r.Light) && r.PileUp.Overlapped > 0.75 {
		all = append(all, fmt.Errorf("%s of the photons overlapped, and the lone ones show no lines to count them by, so many are missing; if the light has lines, give %w with a dim flat field, or %w",
			percent(r.PileUp.Overlapped), named("flat"), named("tables")))
	}
	if r.Light != nil && r.Light.Flux > 2 && r.CrowdedFrames == 0 {
		all = append(all, fmt.Errorf("the focus has %.2g photons for each pixel and frame, so some are missing there; sluice energy gives the photons in each pixel of such frames", r.Light.Flux))
	}
	if r.CrowdedFrames > 0 {
		all = append(all, fmt.Errorf("%s of %s had too much light to resolve, so photons are missing or misplaced there; sluice energy gives the photons in each pixel of such frames",
			words.Grouped(r.CrowdedFrames), words.CountOf(r.Frames, "frame")))
	}
	if lone := float64(r.Photons - r.Overlapped); r.Light != nil && float64(r.OffLine) > (1.25-r.Light.InLines())*lone+100 {
		all = append(all, fmt.Errorf("%s of the lone photons lie in none of the lines that were learnt, so the light has changed, and its overlapping photons are resolved less well; resolve each part of the run by itself, with %w",
			percent(float64(r.OffLine)/lone), named("frames")))
	}
	return all
}

func (r imagingReport) writeTables(w io.Writer) {
	t, teacher := r.Tables, "flat field"
	if r.Flat == nil {
		teacher = "light"
	}
	if t.Method == eta.Resolve {
		fmt.Fprintf(w, "Tables (%s) learnt from %s: a charge cloud of %.2f pixel.\n", t.Method, words.CountOf(learntFrom(t), "photon"), t.Cloud)
	} else if t.Method != "" {
		fmt.Fprintf(w, "Tables (%s, %s) learnt from %s in %s.\n", t.Method, t.Transform, words.CountOf(learntFrom(t), "photon"), words.CountOf(len(t.Photons), "energy bin"))
	}
	if remedy := remedies[t.Remedy]; remedy != "" {
		fmt.Fprintf(w, "The %s is plainly uneven, so %s.\n", teacher, remedy)
	}
}

func (r imagingReport) writePileUp(w io.Writer) {
	if r.Light != nil {
		writeLight(w, *r.Light)
	}
	if !r.hasPhotons() {
		return
	}
	fmt.Fprintf(w, "%s.", fluxText(r.PileUp.Flux, r.PileUp.Overlapped))
	const worthSaying = 0.0005
	if unresolved := float64(r.Unresolved) / float64(r.Photons); unresolved >= worthSaying {
		fmt.Fprintf(w, " About %s could not be told from another.", percent(unresolved))
	}
	if r.PileUp.Lost >= worthSaying {
		fmt.Fprintf(w, " About %s lay beyond the clusters' windows; sluice find resolves those from the frames.", percent(r.PileUp.Lost))
	}
	fmt.Fprintln(w)
}

func (r imagingReport) writePlacement(w io.Writer) {
	if r.writeTables(w); cmp.Or(r.Image, r.PhotonList, r.CountFrames) != "" {
		r.writePhotons(w)
	}
}

func (r imagingReport) writePhotons(w io.Writer) {
	r.writePileUp(w)
	fmt.Fprintf(w, "Placed %s of %s. Not placed: %s.\n", words.Grouped(r.Placed), words.CountOf(r.given()), cmp.Or(Counted([]Tally{
		{r.OutsideEnergy, "outside the energy range"}, {r.NoGain, "on a pixel without a gain"}, {r.NotFinite, "not finite"}, {r.OffSensor, "off the sensor"},
		{r.Saturated, "saturated"}, {r.NotLone, "not lone"},
	}), "none"))
	for i := 0; r.Image != "" && i < len(r.Windows); i++ {
		window := r.Windows[i]
		fmt.Fprintf(w, "Image of %v%s: %s, %s.\n", r.imageShape(), window.at(), words.CountOf(window.Photons, "photon"), howCorrected(window.Correction))
	}
}

var remedies = map[eta.Remedy]string{
	eta.EvenPart:   "only its evenly lit rows and columns taught the tables",
	eta.AlongX:     "the table for x, along which it is even, serves for y too",
	eta.AlongY:     "the table for y, along which it is even, serves for x too",
	eta.ShapesOnly: "the cloud is taken from the photons' shapes alone, and positions are rougher than with a flat field",
}

func howCorrected(c *eta.Correction) string {
	switch {
	case c == nil:
		return "not corrected"
	case c.Skipped:
		return "not corrected, since the flat field shows the shape of the light and would erase it"
	}
	how := fmt.Sprintf("corrected %s by a flat field of %.3g photons per bin", finestCorrection(*c), c.PhotonsPerBin)
	if c.LineEnergy != 0 {
		how += fmt.Sprintf(" in its line at %.4g, since it hardly fills this window", c.LineEnergy)
	}
	return how
}

// finestCorrection names the finest scale at which the flat field was more than half signal.
func finestCorrection(c eta.Correction) string {
	switch {
	case c.BinWeight > 0.5:
		return "bin by bin"
	case c.PixelWeight > 0.5:
		return "pixel by pixel"
	}
	return "region by region"
}
