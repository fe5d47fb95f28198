package main

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/busy"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/internal/sim/sweep"
	"github.com/sluice-xray/sluice/timeline"
)

// simOutputFlags belong to every simulation. Embed them with
// `embed:"" group:"Results"`.
type simOutputFlags struct {
	Output  []string `short:"o" sep:"none" placeholder:"OUT" help:"Write the results as .csv or .json, or plot them as .png. May be repeated."`
	Force   bool     `help:"Replace outputs that exist."`
	Explain bool     `help:"Print each engine's busy time, the floor and the bottleneck."`
	Trace   string   `placeholder:"OUT.json" help:"Write a trace that Perfetto opens."`
}

// simOutputs are the files of a simulation, under their hidden names.
type simOutputs struct {
	explain bool
	results []*output.File
	trace   *output.File
}

// start checks the outputs of so many runs before the work. Defer discard,
// after an error too.
func (f simOutputFlags) start(runs int, inputs ...string) (o simOutputs, err error) {
	if runs > 1 && (f.Explain || f.Trace != "") {
		return o, usagef("%w and %w describe one run, and this is a sweep of %d; give one value for each setting",
			option.Named("explain"), option.Named("trace"), runs)
	}
	if err := job.DistinctOutputs(append(f.Output, f.Trace)...); err != nil {
		return o, err
	}
	policy := output.Policy{Force: f.Force, Inputs: inputs}
	for _, path := range f.Output {
		if err := output.CheckName(path, "a table or a plot", ".csv", ".json", ".png"); err != nil {
			return o, err
		}
		file, err := policy.Create(path)
		if err != nil {
			return o, err
		}
		o.results = append(o.results, file)
	}
	o.explain = f.Explain
	if f.Trace != "" {
		o.trace, err = policy.Create(f.Trace)
	}
	return o, err
}

// keepSpans reports whether a single run must keep its intervals, for a trace or a plot.
func (o simOutputs) keepSpans() bool { return o.trace != nil || slices.ContainsFunc(o.results, isPlot) }

func isPlot(file *output.File) bool { return strings.EqualFold(filepath.Ext(file.Path()), ".png") }

func (o simOutputs) discard() {
	for _, file := range append(o.results, o.trace) {
		file.Discard()
	}
}

// finish writes the files, and returns the explanation if it was asked for.
// line is the timeline of a single run, and may be nil for a sweep.
func (o simOutputs) finish(table sweep.Table, line *timeline.Timeline, panels func() []plot.Panel) (x *timeline.Explanation, err error) {
	for _, file := range o.results {
		switch {
		case isPlot(file):
			err = plot.WritePNG(file, panels()...)
		case strings.EqualFold(filepath.Ext(file.Path()), ".csv"):
			err = table.WriteCSV(file)
		default:
			err = file.WriteJSON(table)
		}
		if err != nil {
			return nil, err
		}
	}
	files := o.results
	if o.trace != nil {
		if err := line.WriteTrace(o.trace); err != nil {
			return nil, err
		}
		files = append(files, o.trace)
	}
	if o.explain {
		x = new(line.Explain())
	}
	return x, output.Commit(files...)
}

// print ends the report in words with the files that were written.
func (f simOutputFlags) print(c *console, r job.Report) error {
	err := c.print(r)
	if !c.json && (f.Output != nil || f.Trace != "") {
		job.WriteWritten(c.stdout, append(f.Output, f.Trace)...)
	}
	return err
}

// warnOfDropped says if a run had more intervals than its timeline keeps. line may be nil.
func warnOfDropped(c *console, line *timeline.Timeline) {
	if line != nil && busy.Of(line).Dropped() > 0 {
		c.Warn(fmt.Errorf("the trace and the plot lack the last %s, past the limit of %s", words.CountOf(busy.Of(line).Dropped(), "interval"), words.Grouped(busy.MaxSpans)))
	}
}

// tableReport prints some columns of a sweep. Its JSON is the table or, for one run, that row.
type tableReport struct {
	table       sweep.Table
	columns     []string
	notes       []string
	only        any // the row of a single run
	explanation *timeline.Explanation
}

func (r tableReport) MarshalJSON() ([]byte, error) {
	if r.only != nil {
		return json.Marshal(r.only)
	}
	return json.Marshal(r.table)
}

func (r tableReport) WriteText(w io.Writer) {
	r.table.WriteText(w, r.columns...)
	for _, note := range r.notes {
		fmt.Fprintln(w, note)
	}
	if r.explanation != nil {
		fmt.Fprintf(w, "\n%v", r.explanation)
	}
}
