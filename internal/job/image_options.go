package job

import (
	"cmp"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/internal/base/paths"
)

const defaultZoom = 4

// Placing says how clusters become photons and images, in Image and in Find.
type Placing struct {
	Flat   paths.List    `json:"flat" placeholder:"FILE" help:"The clusters of a flat field, which correct the image, and teach the tables in place of the sample. find also takes its frames, as files, a folder or a pattern, and a list of photons takes its photons."`
	Tables string        `json:"tables" placeholder:"FILE" help:"Saved tables, in place of learning them. Without a flat field the image is not corrected."`
	Energy []energyRange `json:"energy" sep:"none" placeholder:"LO:HI" help:"Only photons of this energy, in ADU, or in keV with a gain map. Repeat it for an image of each window."`
	Zoom   *int          `json:"zoom" placeholder:"N" help:"Bins of the image along a pixel's side (default: 4)."`
	Grouping
	Gain         string        `json:"gain" placeholder:"FILE" help:"A gain map, in ADU per keV."`
	Photons      string        `json:"photons" placeholder:"OUT" help:"Write each photon's frame, x, y, energy and how many shared its patch: .parquet, .npy or .h5."`
	PhotonCounts string        `json:"photon_counts" placeholder:"OUT" help:"Write how many photons each pixel had in each frame: .npy, .h5 or .tif."`
	Lone         bool          `json:"lone" help:"Only photons that had their patch of charge to themselves."`
	WriteTables  string        `json:"write_tables" placeholder:"OUT.json" help:"Save the tables for later runs."`
	Counts       bool          `json:"counts" help:"Write plain counts, without dividing by the flat field."`
	Method       eta.Method    `json:"method" placeholder:"NAME" help:"resolve (the default), which also finds photons that overlap, or one photon for each cluster: matched, eta2, full-eta2, eta3 or cross-eta3."`
	Transform    eta.Transform `json:"transform" placeholder:"NAME" help:"For matched and the other eta methods: rosenblatt (the default) or conditional."`
	EnergyCuts   []float64     `json:"energy_cuts" placeholder:"E" help:"For those methods, the energies between one table and the next (default: from the flat field's spectrum)."`
	Dither       eta.Dither    `json:"dither" placeholder:"KIND" help:"For those methods and integer clusters: rounded (the default), truncated (aare before 2026.3.17) or none."`
	Seed         uint64        `json:"seed" placeholder:"N" help:"The dither's seed."`
}

func (p Placing) options(c compute.Options) eta.Options {
	o := eta.Options{Zoom: *cmp.Or(p.Zoom, new(defaultZoom)), Lone: p.Lone, Method: p.Method, Transform: p.Transform, EnergyCuts: p.EnergyCuts, Dither: p.Dither, Seed: p.Seed, Compute: c}
	for _, window := range p.Energy {
		o.Windows = append(o.Windows, cluster.EnergyRange{Lo: window.lo, Hi: window.hi})
	}
	return o
}

func (p Placing) checkPlacing() error {
	switch err := p.options(compute.Options{}).Check(); {
	case p.Zoom != nil && *p.Zoom < 1:
		return Usagef("the zoom must be from 1 to %d, not %d", eta.MaxZoom, *p.Zoom)
	case err != nil:
		return UsageError{err}
	case p.Tables != "" && p.EnergyCuts != nil:
		return Usagef("%w is for learning tables, so it does not go with %w", named("energy-cuts"), named("tables"))
	}
	return p.checkGrouping()
}

// checkGroupsHaveImage refuses groups where no image is made.
func (p Placing) checkGroupsHaveImage(hasImage bool, option string) error {
	if p.By == "" || hasImage {
		return nil
	}
	return Usagef("%w gives an image for each group, so it needs %w; lists of clusters and photons keep each frame's number, by which sluice sum, hist and image group them later",
		named("by"), named(option))
}

// wanted reports whether any output needs tables. image is the image's path, if one is asked for.
func (p Placing) wanted(image string) bool {
	return cmp.Or(image, p.Photons, p.PhotonCounts, p.WriteTables) != ""
}

func (p Placing) outputs(image string) []string {
	return append(WithSidecars(image, p.Photons, p.PhotonCounts), p.WriteTables)
}
