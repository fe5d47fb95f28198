package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/bench"
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/internal/sim/sweep"
	"github.com/sluice-xray/sluice/timeline"
)

type benchLadderFlags struct {
	Output []string `short:"o" sep:"none" placeholder:"OUT" help:"With --ladder: write the rungs as .csv or .json, or plot them as .png. May be repeated."`
	Traces string   `placeholder:"DIR" help:"With --ladder: write each rung's measured and predicted trace into this folder."`
	Force  bool     `help:"Replace outputs that exist."`
}

func (b *benchCommand) ladder(ctx context.Context, c *console, o bench.Options) error {
	if b.Device == compute.CPU || b.Threads != 0 {
		return usagef("%w runs on the GPU, so it takes neither %w nor %w",
			option.Named("ladder"), option.With("device", "cpu"), option.Named("threads"))
	}
	var ladder bench.Ladder
	_, err := simOutputFlags{Output: b.Output, Force: b.Force}.write(nil, func() (r simReport, err error) {
		ladder, err = b.climb(ctx, o)
		return simReport{table: sweep.NewTable(ladder.Rungs), panels: func() []plot.Panel { return ladderPanels(ladder.Rungs) }}, err
	})
	if err != nil {
		return err
	}
	if err := errors.Join(b.writeTraces(ladder.Rungs), c.print(ladderReport{bench.LadderVersion, bench.ThisMachine(), ladder})); err != nil {
		return err
	}
	c.json = false // the report, which lists any failures, is the one object
	if len(ladder.Failures) > 0 {
		return errors.New(strings.Join(ladder.Failures, "\n"))
	}
	return nil
}

// climb runs the ladder. It fails if that leaves no rung to report.
func (b *benchCommand) climb(ctx context.Context, o bench.Options) (ladder bench.Ladder, err error) {
	o.Compute.Trace = b.Traces != ""
	if o.Compute.Trace {
		if old, _ := os.ReadDir(b.Traces); len(old) > 0 && !b.Force {
			return ladder, fmt.Errorf("cannot write traces into %s: it is not empty; give %w to replace them", b.Traces, option.Named("force"))
		}
		if err := os.MkdirAll(b.Traces, 0o777); err != nil {
			return ladder, err
		}
	}
	o.Started("making the standard run")
	ladder, err = bench.RunLadder(ctx, o)
	if err == nil && len(ladder.Rungs) == 0 {
		err = errors.New(strings.Join(ladder.Failures, "\n"))
	}
	return ladder, err
}

func (b *benchCommand) writeTraces(rungs []bench.Rung) error {
	if b.Traces == "" {
		return nil
	}
	for _, rung := range rungs {
		for kind, line := range map[string]*timeline.Timeline{"measured": rung.Timeline, "predicted": rung.Simulated} {
			file := simOutputFlags{Trace: filepath.Join(b.Traces, fmt.Sprintf("size%d-%s-%s.json", rung.Size, rung.Name, kind)), Force: b.Force}
			if _, err := file.write(nil, func() (simReport, error) { return simReport{line: line}, nil }); err != nil {
				return err
			}
		}
	}
	return nil
}

// ladderPanels draws the rates of each size against its floor.
func ladderPanels(rungs []bench.Rung) (panels []plot.Panel) {
	for len(rungs) > 0 {
		size, curves := rungs[0].Size, []plot.Curve{{Name: "measured"}, {Name: "predicted"}, {Name: "floor"}}
		var names []string
		for ; len(rungs) > 0 && rungs[0].Size == size && !slices.Contains(names, rungs[0].Name); rungs = rungs[1:] {
			names = append(names, rungs[0].Name)
			for i, us := range []float64{rungs[0].Measured, rungs[0].Predicted, rungs[0].Floor} {
				curves[i].X, curves[i].Y = append(curves[i].X, float64(len(names))), append(curves[i].Y, 1e3/us)
			}
		}
		axes := plot.Axes{Title: fmt.Sprintf("%d×%d clusters", size, size), Y: "thousand frames/s"}
		panels = append(panels, plot.Curves(axes, plot.Scales{}, curves...).Named(names))
	}
	return panels
}

type ladderReport struct {
	Version int `json:"format_version"`
	bench.Machine
	bench.Ladder
}

func (r ladderReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "%s, driver %s; %s, %s; commit %s\n\n", r.GPU.Name, r.Driver, r.CPU, words.Count(r.Cores, "core"), r.Commit)
	sweep.NewTable(r.Rungs).WriteText(w, "size", "rung", "cold_us", "measured_us", "predicted_us", "rate_error", "floor_us", "floor_share", "bottleneck", "same_clusters")
}

// Validate is called by the parser.
func (b *benchCommand) Validate() error {
	if !b.Ladder && (len(b.Output) > 0 || b.Traces != "") {
		return fmt.Errorf("%w and %w go with %w", option.Named("output"), option.Named("traces"), option.Named("ladder"))
	}
	return nil
}
