package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/photon"
	"github.com/sluice-xray/sluice/profile"
)

// Profile projects photons along a line or an edge.
type Profile struct {
	Data       []string        `json:"data" arg:"" sep:"none" help:"A list of photons, as find writes it; several make one profile."`
	Of         profile.Feature `json:"of" enum:"line,edge" default:"line" help:"What the light shows: a line, which gives a spectrum, or an edge, which gives the MTF."`
	Output     string          `json:"output" short:"o" placeholder:"OUT.csv" help:"The profile to write, with a JSON beside it."`
	Force      bool            `json:"force" help:"Replace outputs that exist."`
	Bin        *float64        `json:"bin" placeholder:"PIXELS" help:"The width of the bins (default: at most a fifth of a line's FWHM, and 0.025 for a sharp edge)."`
	Curve      string          `json:"curve" group:"A line's axis" placeholder:"FILE" help:"Project along a saved curve, so that the runs share one axis."`
	WriteCurve string          `json:"write_curve" group:"A line's axis" placeholder:"OUT.json" help:"Save the line's curve, for other runs."`
	Dispersion *float64        `json:"dispersion" group:"A line's axis" placeholder:"EV" help:"The energy lost for each pixel beyond the curve, which may be negative. It adds the column energy_loss."`

	Energy   energyRange `json:"energy" group:"Choosing photons" placeholder:"LO:HI" help:"Only photons whose energy is at least LO and below HI."`
	Lone     bool        `json:"lone" group:"Choosing photons" help:"Only photons that had their patch of charge to themselves."`
	Mask     string      `json:"mask" group:"Choosing photons" placeholder:"FILE" help:"One frame that is not 0 for each pixel that was masked or lies in a gap, such as the mask that find writes. The bins allow for those."`
	Shape    Shape       `json:"shape" group:"Choosing photons" placeholder:"ROWSxCOLS" help:"The sensor's shape, where no file states it (default: as far as the photons reach)."`
	Regions  `group:"Choosing photons"`
	Grouping `group:"Choosing photons"`

	// HeldCurve stands in for the file of Curve.
	HeldCurve *profile.Curve `json:"held_curve,omitempty" kong:"-"`
}

func (p *Profile) options() profile.Options {
	o := profile.Options{Of: p.Of, Curve: p.HeldCurve, Bin: valueOf(p.Bin), Dispersion: valueOf(p.Dispersion)}
	if p.Lone || p.Energy.given() {
		o.Keep = func(one photon.Photon) bool {
			return (!p.Lone || one.Shared == 1) && (!p.Energy.given() || one.Energy >= p.Energy.lo && one.Energy < p.Energy.hi)
		}
	}
	return o
}

// Check implements Job.
func (p *Profile) Check() error {
	switch {
	case p.Bin != nil && *p.Bin == 0:
		return Usagef("%w cannot be 0", named("bin"))
	case p.Dispersion != nil && *p.Dispersion == 0:
		return Usagef("%w cannot be 0", named("dispersion"))
	case p.Of == profile.Edge && (p.Curve != "" || p.WriteCurve != ""):
		return Usagef("%w and %w are for a line, not an edge", named("curve"), named("write-curve"))
	case len(p.Data) == 0:
		return Usagef("give at least one list of photons")
	}
	return cmp.Or(Usage(p.options().Check()), p.checkRegions(), p.checkGrouping(), DistinctOutputs(append(WithSidecars(p.Output), p.WriteCurve)...))
}

// Run implements Job. Its report is a *ProfileReport.
func (p *Profile) Run(ctx context.Context, env Env, in Inputs, out Outputs) (Report, error) {
	r := begin(env, in, out, p.Force, p.Curve).together()
	defer r.close()
	lists, o, err := p.open(ctx, r)
	if err != nil {
		return nil, err
	}
	var table *format.ProfileWriter
	if p.Output != "" {
		if table, err = format.CreateProfile(p.Output, r.createOptions()); err != nil {
			return nil, err
		}
		r.keep(table)
	}
	var curve *format.CurveWriter
	if p.WriteCurve != "" {
		if curve, err = format.CreateCurve(p.WriteCurve, r.createOptions()); err != nil {
			return nil, err
		}
		r.keep(curve)
	}

	made, err := p.measure(ctx, r, lists, o)
	if err == nil && table != nil {
		err = table.Commit(made, profileSettings{p.Data, p.Curve, p.Energy, p.Lone, p.Mask, p.Regions, env.Spelling().Texts(r.warned)})
	}
	if err == nil && curve != nil {
		err = curve.Commit(&made.Curve)
	}
	if err == nil && out.Array != nil {
		err = handOverProfile(made, out.Array)
	}
	if err == nil {
		err = r.commit()
	}
	if err != nil {
		return nil, err
	}
	return &ProfileReport{made, p.Output, p.Curve, p.WriteCurve}, nil
}

type profileSettings struct {
	Data   []string    `json:"data"`
	Curve  string      `json:"curve,omitempty"`
	Energy energyRange `json:"energy,omitzero"`
	Lone   bool        `json:"lone,omitempty"`
	Mask   string      `json:"mask,omitempty"`
	Regions
	Warnings []string `json:"warnings"`
}

// open reads all that the options name.
func (p *Profile) open(ctx context.Context, r *run) (lists *photonLists, o profile.Options, err error) {
	for i, path := range p.Data {
		if at(r.in.Photons, i) == nil {
			if err := checkPlaced(path); err != nil {
				return nil, o, err
			}
		}
	}
	o = p.options()
	if lists, err = r.openAllPhotons(p.Data, format.PhotonOptions{}, stated(p.Shape)); err != nil {
		return nil, o, err
	}
	if p.Curve != "" && o.Curve == nil {
		if o.Curve, err = format.ReadCurve(p.Curve); err != nil {
			return nil, o, err
		}
	}
	if o.Curve != nil {
		if err := lists.sensor.agree(errors.New(cmp.Or(p.Curve, "the curve")), o.Curve.Sensor); err != nil {
			return nil, o, err
		}
	}
	if o.Mask, err = r.readMask(p.Mask); err != nil {
		return nil, o, err
	}
	if o.Mask.Bad != nil {
		if err := lists.sensor.agree(errors.New(o.Mask.Name), o.Mask.Shape); err != nil {
			return nil, o, err
		}
	}
	if err := r.settleSensor(ctx, lists); err != nil {
		return nil, o, err
	}
	if o.Regions, err = r.loadRegions(p.Regions, frame.Info{Name: p.Data[0], Shape: lists.sensor.shape}); err != nil {
		return nil, o, err
	}
	o.Groups, err = r.listSorter(p.Grouping, photonFrameLists(lists.all), FrameRange{})
	return lists, o, err
}

// checkPlaced tells how to make photons of frames or clusters.
func checkPlaced(path string) error {
	kind, err := format.KindOf(path)
	if err != nil || kind == format.Photons {
		return err
	}
	command := "find"
	if kind == format.Clusters {
		command = "image"
	} else if frames, err := (Reading{}).Open(path); err != nil {
		return err
	} else {
		_ = frames.Close()
	}
	return fmt.Errorf("%s holds %s, and a profile needs placed photons; make those with %w", path, kind, option.With("photons", "photons.parquet").Of(command))
}

func (p *Profile) measure(ctx context.Context, r *run, lists *photonLists, o profile.Options) (*profile.Profile, error) {
	var sources []photon.Source
	for _, list := range lists.all {
		sources = append(sources, list.Source)
	}
	o.Progress = r.env.Progress("projecting", 2*lists.joined(len(sources)).frames)
	made, err := profile.Measure(ctx, sources, lists.sensor.shape, o)
	if o.Groups != nil && (err == nil || errors.Is(err, profile.ErrNotFound)) {
		err = cmp.Or(r.concludeGroups(o.Groups, frame.Losses{}), err)
	}
	if errors.Is(err, profile.ErrNotFound) {
		return nil, about(strings.Join(slices.Compact(slices.Clone(p.Data)), ", "), err)
	} else if err != nil {
		return nil, err
	}
	r.warn(made.Warnings...)
	if made.Photons == 0 {
		return nil, fmt.Errorf("%s: no photon is left to project", p.Data[0])
	}
	return made, nil
}

// handOverProfile gives a front end the arrays that the report lacks.
func handOverProfile(p *profile.Profile, take func(name string, a npy.Array) error) error {
	all, shape := []profile.Projection{p.Projection}, []int{p.Bins.Count}
	if p.IsGrouped() {
		all, shape = p.PerGroup, []int{len(p.PerGroup), p.Bins.Count}
	}
	for k, name := range [...]string{"counts", "error", "photons"} {
		values := make([]float64, 0, len(all)*p.Bins.Count)
		for _, one := range all {
			values = append(values, [...][]float64{one.Counts, one.Errors, one.Raw}[k]...)
		}
		if err := take(name, npy.Array{Shape: shape, Type: frame.Float64, Data: unsafeslice.Bytes(values)}); err != nil {
			return err
		}
	}
	return nil
}
