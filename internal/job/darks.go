package job

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
	"github.com/sluice-xray/sluice/pedestal"
)

// Darks say where a stage's pedestal comes from.
type Darks struct {
	Dark     string `json:"dark" placeholder:"DARK" help:"${dark=Dark frames, from which the pedestal is measured.}"`
	Pedestal string `json:"pedestal" placeholder:"FILE" help:"${pedestal=A pedestal that sluice pedestal saved, in place of dark frames.}"`
	Measuring
}

// Measuring says how darks become a pedestal.
type Measuring struct {
	Samples    *int   `json:"samples" placeholder:"N" help:"Darks that warm the pedestal up, and its memory from then on (default: 1000)."`
	Mask       string `json:"mask" placeholder:"FILE" help:"A .npy or TIFF of one frame, not 0 for each pixel to leave out."`
	CommonMode string `json:"common_mode" placeholder:"GROUP" help:"Subtract the median of each row, column, frame or ROWSxCOLS block."`
}

func (m Measuring) checkMeasuring() error {
	if m.Samples != nil && (*m.Samples < pedestal.MinSamples || *m.Samples > pedestal.MaxSamples) {
		return Usagef("%w must be from %d to %d, not %d", named("samples"), pedestal.MinSamples, pedestal.MaxSamples, *m.Samples)
	}
	// The frames' shape is not known yet, so this checks the spelling alone.
	_, err := commonmode.Group(m.CommonMode, frame.Shape{Rows: 1 << 14, Cols: 1 << 14})
	return Usage(err)
}

// Given reports whether the options name darks or a pedestal.
func (d Darks) Given() bool { return d.Dark != "" || d.Pedestal != "" }

// FromStream stands for the file of darks where those are a stream's first frames.
const FromStream = "the stream's first frames"

// darkFile returns the name that an output keeps of its darks.
func (d Darks) darkFile() string {
	if d.Dark == FromStream {
		return ""
	}
	return d.Dark
}

// checkOne is for a stage that cannot do without a pedestal.
func (d Darks) checkOne() error {
	if (d.Dark == "") == (d.Pedestal == "") {
		return Usagef("give either %w with dark frames, or %w with a saved pedestal", named("dark"), named("pedestal"))
	}
	return d.checkMeasuring()
}

// readMask returns the zero mask if there is none.
func (r *run) readMask(path string) (frame.Mask, error) {
	r.protect(path)
	mask, err := load(&r.in.Mask, path, format.ReadMask)
	if mask == nil {
		return frame.Mask{}, err
	}
	bad := 0
	for _, isBad := range mask.Bad {
		if isBad {
			bad++
		}
	}
	if 2*bad > len(mask.Bad) {
		r.warnf("%s leaves out %d of %d pixels; in a mask, a good pixel is 0", mask.Name, bad, len(mask.Bad))
	}
	return *mask, nil
}

// openDarks opens the dark frames and reads the mask, and refuses those that cannot belong to the data.
func (r *stageRun) openDarks(d Darks) (err error) {
	r.darks, r.darkFrames = d, r.in.Darks
	r.protect(WithSidecars(d.Pedestal)...)
	if d.Dark != "" && r.darkFrames == nil && r.in.Pedestal == nil {
		if kind, _ := format.KindOf(d.Dark); kind == format.Pedestal {
			return fmt.Errorf("%s is a saved pedestal, not dark frames; give it as %w", d.Dark, named("pedestal"))
		}
		if r.darkFrames, err = r.openBeside(d.Dark); err != nil {
			return err
		}
	}
	if r.darkFrames != nil {
		darks := r.darkFrames.Info()
		r.protect(darks.Files...)
		if r.sensor != (frame.Shape{}) && darks.Shape != r.sensor {
			return fmt.Errorf("the darks in %s are %v, but the frames of %s are %v (rows x columns)", d.Dark, darks.Shape, r.info.Name, r.sensor)
		}
		if err := r.info.CheckSamePixels(darks); err != nil {
			return err
		}
	}
	if r.mask, err = r.readMask(d.Mask); err != nil || r.sensor == (frame.Shape{}) {
		return err
	}
	return r.mask.CheckFor(r.info)
}

// loadPedestal reads a saved pedestal, and applies those options that still can apply.
func (r *stageRun) loadPedestal() (err error) {
	d := r.darks
	if d.Pedestal == "" {
		return nil
	}
	if r.in.Pedestal == nil {
		if r.in.Pedestal, err = format.ReadPedestal(d.Pedestal); err != nil {
			return err
		}
	}
	p := *r.in.Pedestal
	if d.CommonMode != "" && d.CommonMode != p.CommonMode {
		return fmt.Errorf("%s was not measured with %w, which applies to the darks too; measure it again with that option",
			d.Pedestal, option.With("common-mode", d.CommonMode))
	}
	if d.Samples != nil {
		p.Samples = *d.Samples
	}
	if r.mask.Bad != nil { // which changes the planes
		p.Mean, p.Noise, p.WarmNoise = slices.Clone(p.Mean), slices.Clone(p.Noise), slices.Clone(p.WarmNoise)
		if s := p.Stages; s != nil {
			p.Stages = &pedestal.Stages{Mean: [3][]float64{slices.Clone(s.Mean[0]), slices.Clone(s.Mean[1]), slices.Clone(s.Mean[2])}, Darks: s.Darks}
		}
	}
	r.pedestal = &p
	if r.sensor != (frame.Shape{}) {
		if err := p.CheckFor(r.info); err != nil {
			return err
		}
	}
	return p.Exclude(r.mask)
}

// start returns the loaded pedestal, or measures it. It is nil if the options name none.
func (r *stageRun) start(ctx context.Context) (*pedestal.Pedestal, error) {
	switch {
	case r.darks.Dark == "":
		return r.pedestal, nil
	case r.in.Pedestal != nil:
		return r.in.Pedestal, nil
	}
	p, _, err := r.measure(ctx, r.darkFrames)
	return p, err
}

func (r *stageRun) measure(ctx context.Context, darks frame.Source) (*pedestal.Pedestal, *pedestal.Summary, error) {
	o := pedestal.Options{Samples: *cmp.Or(r.darks.Samples, new(0)), CommonMode: r.darks.CommonMode, Mask: r.mask, Compute: r.compute()}
	o.Compute.Progress = r.env.Progress("darks", darks.Info().Frames)
	p, summary, err := pedestal.Measure(ctx, darks, o)
	if err != nil {
		return nil, nil, err
	}
	r.warn(summary.Warnings...)
	return p, summary, nil
}

// Measure returns the pedestal of a stage's darks, which then serves any number
// of its runs as Inputs.Pedestal. The inputs are those that Rehearse returned.
func Measure(ctx context.Context, s Stage, env Env, in Inputs) (p *pedestal.Pedestal, err error) {
	t := s.Traits()
	r := &stageRun{run: begin(env, in, Outputs{}, false), Common: t.Common, darks: *t.Darks, streamed: true, mask: *cmp.Or(in.Mask, new(frame.Mask))}
	defer r.close()
	if in.Darks == nil {
		if in.Darks, err = r.openBeside(t.Darks.Dark); err != nil {
			return nil, err
		}
	}
	p, _, err = r.measure(ctx, in.Darks)
	return p, err
}
