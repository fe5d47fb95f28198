package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/internal/sim/sweep"
	"github.com/sluice-xray/sluice/sim/ring"
	"github.com/sluice-xray/sluice/timeline"
)

type simRingCommand struct {
	Variant  []ring.Variant `placeholder:"V" help:"none, war, war+raw, +cb or sync-copy (default: all)."`
	Settings ringFlags      `embed:"" group:"In cycles; several values, as in 1,2,3, make a sweep"`
	Results  simOutputFlags `embed:"" group:"Results"`
}

type ringFlags struct {
	Iterations []int `name:"iterations" placeholder:"N" help:"Copies and computations (default: 16)."`
	Issue      []int `name:"issue" placeholder:"N" help:"Between the starts of two copies (default: 1)."`
	Latency    []int `name:"latency" placeholder:"N" help:"From the start of a copy to its end (default: 30)."`
	Compute    []int `name:"compute" placeholder:"N" help:"A computation (default: 20)."`
	Barrier    []int `name:"barrier" placeholder:"N" help:"A barrier (default: 8)."`
	Depth      []int `name:"depth" placeholder:"N" help:"Slots in the ring (default: 3; without --variant, 1,2,3,4,6)."`
}

func (s *simRingCommand) Run(ctx context.Context, c *console) error {
	if len(s.Variant) == 0 {
		s.Variant = []ring.Variant{ring.None, ring.WAR, ring.WARRAW, ring.ComputeBarrier, ring.SyncCopy}
		if s.Settings.Depth == nil {
			s.Settings.Depth = []int{1, 2, 3, 4, 6}
		}
	}
	var configs []ring.Config
	for _, variant := range s.Variant {
		configs = append(configs, ring.Default(variant))
	}
	settings := sweep.Given(s.Settings)
	configs, err := sweep.Combinations(configs, settings, sweep.SetField)
	if err != nil {
		return job.Usage(err)
	}
	for _, config := range configs {
		if err := config.Check(); err != nil {
			return job.Usage(err)
		}
	}
	outputs, err := s.Results.start(len(configs))
	defer outputs.discard()
	if err != nil {
		return err
	}
	single := len(configs) == 1
	rows, err := sweep.Map(ctx, configs, func(ctx context.Context, config ring.Config) (ring.Result, error) {
		config.Trace = single && outputs.keepSpans()
		result, err := ring.Run(ctx, config)
		if err != nil {
			return ring.Result{}, err
		}
		if !single {
			result.Timeline = nil // thousands would add up
		}
		return *result, nil
	})
	if err != nil {
		return err
	}

	keys := append([]string{"variant"}, sweep.Swept(settings)...)
	r := tableReport{table: sweep.NewTable(rows), columns: slices.Concat(keys,
		[]string{"makespan", "steady", "long_run", "compute_util", "bottleneck", "least_depth", "overwrites"})}
	r.explanation, err = outputs.finish(r.table, rows[0].Timeline, func() []plot.Panel {
		if single {
			return []plot.Panel{plot.Timeline(fmt.Sprintf("%s, with a cycle as 1 µs", rows[0].Variant), rows[0].Timeline)}
		}
		return []plot.Panel{r.table.Panel(keys, plot.Axes{Title: "Steady and long-run interval", Y: "cycles"}, "steady", "long_run")}
	})
	if err != nil {
		return err
	}
	if single {
		r.only = struct {
			ring.Result
			Explain *timeline.Explanation `json:"explain,omitempty"`
		}{rows[0], r.explanation}
	}
	if at := slices.IndexFunc(rows, func(row ring.Result) bool { return row.Overwrites > 0 }); at >= 0 {
		o := rows[at].FirstOverwrite
		r.notes = []string{fmt.Sprintf("\nWithout barriers the result is only a lower bound: at depth %d, copy %d starts to overwrite slot %d at cycle %d, "+
			"which computation %d reads until cycle %d.", rows[at].Depth, o.Copy, o.Slot, o.At, o.Reader, o.ReadUntil)}
	}
	if x := r.explanation; x != nil && x.Bottleneck != "" && !strings.HasPrefix(x.Bottleneck, strings.TrimSuffix(rows[0].Bottleneck, "s")) {
		r.notes = append(r.notes, fmt.Sprintf("\nIn this run %s is the busiest, but the bottleneck of an endless one is %s.", x.Bottleneck, rows[0].Bottleneck))
	}
	warnOfDropped(c, rows[0].Timeline)
	return s.Results.print(c, r)
}
