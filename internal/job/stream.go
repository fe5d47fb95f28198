package job

import (
	"cmp"
	"context"
	"errors"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/output"
)

// Awaited stands for a stream in a rehearsal, before the shape of its frames is known.
var Awaited frame.Source = awaited{}

type awaited struct{ frame.Source }

func (awaited) Info() frame.Info {
	return frame.Info{Name: "the stream", Type: frame.Uint16, Frames: frame.Endless}
}

// AwaitStream is Rehearse for a stream, which cannot be read again. So it also does the long
// work that may fail: it measures the darks, unless those are Awaited too, and learns from a flat field.
func AwaitStream(ctx context.Context, s Stage, env Env, in Inputs, out Outputs) (_ Inputs, err error) {
	in.Frames = Awaited
	return rehearse(s, env, in, out, func(r *stageRun) (err error) {
		if r.darkFrames != nil && r.darkFrames != Awaited {
			if r.in.Pedestal, _, err = r.measure(ctx, r.darkFrames, false); err != nil {
				return err
			}
		}
		if r.in.Darks = nil; r.trial != nil {
			return r.trial(ctx)
		}
		return nil
	})
}

// expect notes the shape of an input that must be the awaited stream's, and refuses one that contradicts another.
func (r *stageRun) expect(name string, shape frame.Shape) error {
	if r.whole != Awaited {
		return nil
	}
	err := r.expected.agree(errors.New(name), shape)
	r.info.Shape = cmp.Or(r.expected.shape, r.info.Shape)
	return err
}

// describeAhead gives what a stream's main output is to say of itself if it is never completed.
func (r *stageRun) describeAhead(settings any) {
	r.describeUnfinished(r.Output, format.Description{Shape: r.info.Shape, Settings: settings})
}

func (r *run) describeUnfinished(path string, d format.Description) {
	if j := output.JournalOf(r.policy.Group, path); j != nil {
		j.Known = d
	}
}

// namedFiles is a report with the names of outputs.
type namedFiles interface{ files() []*string }

// Rename gives a stage's report the names that its outputs got in the end.
func Rename(report Report, nameOf func(intended string) string) {
	if r, ok := report.(namedFiles); ok {
		for _, path := range r.files() {
			if *path != "" {
				*path = nameOf(*path)
			}
		}
	}
}

func (r *FindReport) files() []*string {
	if m := r.Imaging; m != nil {
		return []*string{&r.Output, &r.MaskFile, &m.Image, &m.PhotonList, &m.CountFrames, &m.SavedTables}
	}
	return []*string{&r.Output, &r.MaskFile}
}

func (r *HistReport) files() []*string   { return []*string{&r.Output} }
func (r *FilterReport) files() []*string { return []*string{&r.Output} }
func (r *energyReport) files() []*string { return []*string{&r.Output, &r.SwitchesFile} }
func (r *eventsReport) files() []*string { return []*string{&r.Output, &r.PixelFile} }
