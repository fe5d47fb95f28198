package main

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/bench"
	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/internal/sim/sweep"
	"github.com/sluice-xray/sluice/sim/streams"
)

type simStreamsCommand struct {
	Schedule []streams.Schedule `placeholder:"S" help:"serial, rounds, free, overlap, zero-copy or paced (default: the first five)."`
	From     string             `placeholder:"FILE" help:"Take the costs and rungs from the JSON of bench --ladder. Other flags then ask what if."`
	Rung     []string           `placeholder:"NAME" help:"With --from: only these rungs."`
	Size     []int              `placeholder:"N" help:"With --from: only these window sizes."`
	Settings streamsFlags       `embed:""`
	Results  simOutputFlags     `embed:"" group:"Results"`
}

func (simStreamsCommand) Help() string {
	return "Several values, as in --batch 1,8,32, make a sweep. A cost without a default is 0."
}

type streamsRow struct {
	Rung string `json:"rung,omitempty"`
	Size int    `json:"size,omitempty"`
	// The flags that Config holds in another form.
	Link     *float64 `json:"link_gbs,omitempty"`
	Upload   *float64 `json:"upload_us,omitempty"`
	Download *float64 `json:"download_us,omitempty"`
	streams.Result
	Measured  *float64 `json:"measured_us,omitempty"` // on the machine as it was
	RateError *float64 `json:"rate_error,omitempty"`  // unless a flag changed it
}

func (s *simStreamsCommand) Run(ctx context.Context, c *console) error {
	settings := sweep.Given(s.Settings)
	rows, err := s.plan(settings)
	if err != nil {
		return err
	}
	return s.Results.report(c, len(rows), []string{s.From}, func(trace bool) (simReport, error) {
		done, err := sweep.Map(ctx, rows, func(ctx context.Context, row streamsRow) (streamsRow, error) {
			row.Trace = trace
			result, err := streams.Run(ctx, row.Config)
			if err != nil {
				return row, err
			}
			row.Result = *result
			if row.RateError != nil && row.Wall > 0 {
				row.RateError = new(*row.Measured/row.Wall - 1)
			}
			if len(rows) > 1 {
				row.Timeline = nil // thousands would add up
			}
			return row, nil
		})
		if err != nil {
			return simReport{}, err
		}
		return s.tabulate(done, sweep.Swept(settings)), nil
	})
}

func (s *simStreamsCommand) tabulate(rows []streamsRow, swept []string) simReport {
	first, table, keys := rows[0], sweep.NewTable(rows), []string{"schedule"}
	if first.Rung != "" {
		keys = []string{"size", "rung"}
	} else if s.From != "" {
		keys = []string{"size", "schedule"}
	}
	keys = append(keys, swept...)
	panels := func() []plot.Panel {
		if len(rows) == 1 {
			return []plot.Panel{plot.Timeline(string(first.Schedule), first.Timeline)}
		}
		return []plot.Panel{table.Panel(keys, plot.Axes{Title: "Time for a frame", Y: "µs"}, "wall_us", "formula_us")}
	}
	return simReport{table: table, line: first.Timeline, panels: panels, writeText: func(w io.Writer) {
		table.WriteText(w, slices.Concat(keys, streamsColumns(rows))...)
		if s.Results.Explain && first.Bottleneck == "pace" {
			fmt.Fprintln(w, "\nThe pace binds this run. The engine named below would bind if frames came faster.")
		}
	}}
}

func streamsColumns(rows []streamsRow) []string {
	columns := []string{"wall_us", "formula_us", "frames_per_second", "floor_us", "bottleneck", "floor_share"}
	if slices.ContainsFunc(rows, func(r streamsRow) bool { return r.Schedule == streams.Paced }) {
		columns = append(columns, "dropped_frames", "max_latency_us")
	}
	if rows[0].Measured != nil {
		columns = append(columns, "measured_us")
	}
	if rows[0].RateError != nil {
		columns = append(columns, "rate_error")
	}
	return columns
}

// plan returns a row with its config for each run.
func (s *simStreamsCommand) plan(settings []sweep.Setting) (rows []streamsRow, err error) {
	switch {
	case s.From == "" && len(s.Rung)+len(s.Size) > 0:
		return nil, usagef("%w and %w go with %w", option.Named("rung"), option.Named("size"), option.Named("from"))
	case len(s.Rung) > 0 && len(s.Schedule) > 0:
		return nil, usagef("give %w or %w, not both", option.Named("rung"), option.Named("schedule"))
	case s.From != "":
		if rows, err = s.fromLadder(); err != nil {
			return nil, err
		}
	case len(s.Schedule) == 0:
		s.Schedule = []streams.Schedule{streams.Serial, streams.Rounds, streams.Free, streams.Overlap, streams.ZeroCopy}
		fallthrough
	default:
		for _, schedule := range s.Schedule {
			rows = append(rows, streamsRow{Result: streams.Result{Config: streams.Default(schedule)}})
		}
	}
	if rows, err = sweep.Combinations(rows, settings, (*streamsRow).apply); err != nil {
		return nil, job.Usage(err)
	}
	for _, given := range settings {
		if err := checkSetting(given, settings); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(rows, func(r streamsRow) bool { return needs(given.Field, r.Config) == nil }) {
			return nil, usagef("%w would have no effect: it needs %w", given.Option, needs(given.Field, rows[0].Config))
		}
	}
	return rows, nil
}

// fromLadder returns the chosen rungs or, with --schedule, those schedules at each size's costs.
func (s *simStreamsCommand) fromLadder() (rows []streamsRow, err error) {
	rungs, err := bench.ReadLadder(s.From)
	if err != nil {
		return nil, err
	}
	var names []string
	var sizes []int
	for _, rung := range rungs {
		firstOfSize := !slices.Contains(sizes, rung.Size)
		if firstOfSize {
			sizes = append(sizes, rung.Size)
		}
		if !slices.Contains(names, rung.Name) {
			names = append(names, rung.Name)
		}
		row := streamsRow{Size: rung.Size, Result: streams.Result{Config: rung.Config}}
		switch {
		case len(s.Size) > 0 && !slices.Contains(s.Size, rung.Size):
		case len(s.Schedule) == 0 && (len(s.Rung) == 0 || slices.Contains(s.Rung, rung.Name)):
			row.Rung, row.Measured, row.RateError = rung.Name, &rung.Measured, &rung.RateError
			rows = append(rows, row)
		case firstOfSize:
			for _, schedule := range s.Schedule {
				row.Config = streams.Config{Schedule: schedule, Frames: rung.Frames, Batch: rung.Batch, Costs: rung.Costs}
				rows = append(rows, row)
			}
		}
	}
	if len(rows) == 0 || slices.ContainsFunc(s.Rung, func(name string) bool { return !slices.Contains(names, name) }) ||
		slices.ContainsFunc(s.Size, func(size int) bool { return !slices.Contains(sizes, size) }) {
		return nil, fmt.Errorf("%s has only the rungs %v, at the sizes %v", s.From, names, sizes)
	}
	return rows, nil
}
