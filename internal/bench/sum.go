package bench

import (
	"cmp"
	"context"
	"runtime/debug"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/region"
	"github.com/sluice-xray/sluice/sum"
	"github.com/sluice-xray/sluice/timeline"
)

// Frames in a run, unless the options say otherwise. Each group's memory costs as much as about 30 raw frames.
const rawSumFrames, subtractedSumFrames, sumGroups = 200_000, 30_000, 1000

// Sum measures reading a file alone, and adding it up in one group and in many, as it is and less its pedestal.
// The times include the start of a run and its result in the host's memory, but no output.
func Sum(ctx context.Context, o Options) ([]Result, error) {
	return o.onStandard(ctx, func(s *suite) error {
		src := numbered(repeated(s.file, o.frames(rawSumFrames)))
		read, err := s.measureRead("read", src, cmp.Or(o.Compute.Threads, pipeline.Readers()))
		if err != nil {
			return err
		}
		subtracted := sum.Options{Pedestal: must(energy.FromPedestal(s.pedestal))}
		for _, device := range []compute.Device{compute.CPU, compute.GPU} {
			if device == compute.CPU && o.Compute.Device == compute.GPU || device == compute.GPU && s.device == nil {
				continue
			}
			if err := s.measureSums("raw", src, sum.Options{}, device, read); err != nil {
				return err
			}
			if err := s.measureSums("subtracted", must(frame.Slice(src, 0, o.frames(subtractedSumFrames))), subtracted, device, read); err != nil {
				return err
			}
		}
		return nil
	})
}

// measureSums gives one group the floor of reading, and the other cases that of one group.
func (s *suite) measureSums(name string, src frame.Source, o sum.Options, device compute.Device, floor Result) error {
	info := src.Info()
	o.Compute = s.Compute
	o.Compute.Device = device
	for i, c := range []struct {
		name    string
		rule    group.Rule
		regions *region.Set
	}{
		{name: name},
		{name: name + ", 1,000 blocks", rule: group.Rule{Kind: group.Block, N: max(1, info.Frames/sumGroups)}},
		{name: name + ", 1,000 phases", rule: group.Rule{Kind: group.Cycle, N: sumGroups}},
		{name: name + ", with a series", regions: region.Whole(info.Shape)},
	} {
		r, err := s.add(Result{Case: c.name, Floor: floor.Case}, floor.Warm, func(r *Result) (_ *timeline.Timeline, err error) {
			if o.Groups, o.Regions = nil, c.regions; c.rule.Kind != "" {
				o.Groups = must(group.NewSorter(c.rule, group.RunOf(src)))
			}
			debug.FreeOSMemory() // so that each run takes the page faults of its sums
			return timed(info.Frames, func() error {
				_, summary, err := sum.Frames(s.ctx, src, o)
				if err == nil {
					r.Device, r.Backend, r.Threads, r.Batch = summary.Backend.Device, summary.Backend.Kernels, summary.Backend.Threads, summary.Backend.Batch
				}
				return err
			})
		})
		if err != nil {
			return err
		} else if i == 0 {
			floor = r
		}
	}
	return nil
}

// numbered returns frames that count on from 0, as those of one long run do.
func numbered(src frame.Source) frame.Source {
	return frame.Wrap(src, src.Info(), frame.Changes{Meta: frame.Renumber})
}
