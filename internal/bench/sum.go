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

// Frames in a run, unless the options say otherwise.
const rawSumFrames, subtractedSumFrames = 100_000, 10_000

const sumGroups = 1000

// Sum measures reading a file alone, and adding it up: as it is, in one group and in many, and less its pedestal.
// The times include the start of a run and its result in the host's memory, but no output.
func Sum(ctx context.Context, o Options) ([]Result, error) {
	return o.onStandard(ctx, func(s *suite) error {
		long := numbered(repeated(s.file, o.frames(rawSumFrames)))
		read, err := s.measureRead("read", long, cmp.Or(o.Compute.Threads, pipeline.Readers()))
		if err != nil {
			return err
		}
		// Auto never sends raw frames to a GPU.
		raw, devices := sum.Options{Compute: o.Compute}, []compute.Device{o.Compute.Device}
		if o.Compute.Device != compute.GPU {
			raw.Compute.Device, devices[0] = compute.CPU, compute.CPU
		}
		if s.device != nil && devices[0] == compute.CPU {
			devices = append(devices, compute.GPU)
		}
		one, err := s.measureSum("raw", long, raw, group.Rule{}, read)
		each := max(1, long.Info().Frames/sumGroups)
		if err == nil {
			_, err = s.measureSum("raw, blocks", long, raw, group.Rule{Kind: group.Block, N: each}, one)
		}
		if err == nil {
			_, err = s.measureSum("raw, phases", long, raw, group.Rule{Kind: group.Cycle, N: sumGroups}, one)
		}
		if err == nil {
			_, err = s.measureWithSeries("raw", long, raw, one)
		}
		short := must(frame.Slice(long, 0, o.frames(subtractedSumFrames)))
		for i := 0; err == nil && i < len(devices); i++ {
			subtracted := sum.Options{Pedestal: must(energy.FromPedestal(s.pedestal)), Compute: o.Compute}
			subtracted.Compute.Device = devices[i]
			if one, err = s.measureSum("subtracted", short, subtracted, group.Rule{}, read); err == nil {
				_, err = s.measureWithSeries("subtracted", short, subtracted, one)
			}
		}
		return err
	})
}

func (s *suite) measureWithSeries(name string, src frame.Source, o sum.Options, floor Result) (Result, error) {
	o.Regions = region.Whole(src.Info().Shape)
	return s.measureSum(name+", with a series", src, o, group.Rule{}, floor)
}

func (s *suite) measureSum(name string, src frame.Source, o sum.Options, rule group.Rule, floor Result) (Result, error) {
	return s.add(Result{Case: name, Floor: floor.Case}, floor.Warm, func(r *Result) (_ *timeline.Timeline, err error) {
		if rule.Kind != "" {
			o.Groups = must(group.NewSorter(rule, group.RunOf(src)))
		}
		debug.FreeOSMemory() // so that each run takes the page faults of its sums
		return timed(src.Info().Frames, func() error {
			sums, summary, err := sum.Frames(s.ctx, src, o)
			if err == nil {
				r.Device, r.Backend, r.Threads, r.Batch = summary.Backend.Device, summary.Backend.Kernels, summary.Backend.Threads, summary.Backend.Batch
				r.Groups = len(sums.Groups)
			}
			return err
		})
	})
}

// numbered returns frames that count on from 0, as those of one long run do.
func numbered(src frame.Source) frame.Source {
	return frame.Wrap(src, src.Info(), frame.Changes{Meta: frame.Renumber})
}
