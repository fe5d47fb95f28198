package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/internal/sim/sweep"
	"github.com/sluice-xray/sluice/sim/ring"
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
	return s.Results.report(c, len(configs), nil, func(trace bool) (simReport, error) {
		rows, err := sweep.Map(ctx, configs, func(ctx context.Context, config ring.Config) (*ring.Result, error) {
			config.Trace = trace
			result, err := ring.Run(ctx, config)
			if err == nil && len(configs) > 1 {
				result.Timeline = nil // thousands would add up
			}
			return result, err
		})
		if err != nil {
			return simReport{}, err
		}
		return s.tabulate(rows, append([]string{"variant"}, sweep.Swept(settings)...)), nil
	})
}

// tabulate takes the columns that tell the rows apart.
func (s *simRingCommand) tabulate(rows []*ring.Result, keys []string) simReport {
	first, table := rows[0], sweep.NewTable(rows)
	panels := func() []plot.Panel {
		if len(rows) == 1 {
			return []plot.Panel{plot.Timeline(fmt.Sprintf("%s, with a cycle as 1 µs", first.Variant), first.Timeline)}
		}
		return []plot.Panel{table.Panel(keys, plot.Axes{Title: "Steady and long-run interval", Y: "cycles"}, "steady", "long_run")}
	}
	return simReport{table: table, line: first.Timeline, panels: panels, writeText: func(w io.Writer) {
		table.WriteText(w, slices.Concat(keys, []string{"makespan", "steady", "long_run", "compute_util", "bottleneck", "least_depth", "overwrites"})...)
		if at := slices.IndexFunc(rows, func(row *ring.Result) bool { return row.Overwrites > 0 }); at >= 0 {
			o := rows[at].FirstOverwrite
			fmt.Fprintf(w, "\nWithout barriers the result is only a lower bound: at depth %d, copy %d starts to overwrite slot %d at cycle %d, "+
				"which computation %d reads until cycle %d.\n", rows[at].Depth, o.Copy, o.Slot, o.At, o.Reader, o.ReadUntil)
		}
		if !s.Results.Explain {
			return
		}
		if busiest := first.Timeline.Explain().Bottleneck; busiest != "" && !strings.HasPrefix(busiest, strings.TrimSuffix(first.Bottleneck, "s")) {
			fmt.Fprintf(w, "\nIn this run %s is the busiest, but the bottleneck of an endless one is %s.\n", busiest, first.Bottleneck)
		}
	}}
}
