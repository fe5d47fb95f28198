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

// simReport is the results of a sweep, or of a single run.
type simReport struct {
	table     sweep.Table
	line      *timeline.Timeline // of a single run
	panels    func() []plot.Panel
	warnings  []error
	writeText func(w io.Writer)
	explain   bool
}

// MarshalJSON gives a sweep's table, or the row of a single run.
func (r simReport) MarshalJSON() ([]byte, error) {
	if len(r.table.Rows) > 1 {
		return json.Marshal(r.table)
	}
	object, err := json.Marshal(r.table.Rows[0])
	if err != nil || !r.explain {
		return object, err
	}
	explanation, err := json.Marshal(r.line.Explain())
	return fmt.Appendf(object[:len(object)-1], `,"explain":%s}`, explanation), err
}

func (r simReport) WriteText(w io.Writer) {
	r.writeText(w)
	if r.explain {
		fmt.Fprintf(w, "\n%v", r.line.Explain())
	}
}

// A simulation does its runs. With trace there is only one, whose timeline must keep each interval.
type simulation func(trace bool) (simReport, error)

// report does a simulation of so many runs, writes its files and prints it.
func (f simOutputFlags) report(c *console, runs int, inputs []string, simulate simulation) error {
	if runs > 1 && (f.Explain || f.Trace != "") {
		return usagef("%w and %w describe one run, and this is a sweep of %d; give one value for each setting",
			option.Named("explain"), option.Named("trace"), runs)
	}
	trace := runs == 1 && (f.Trace != "" || slices.ContainsFunc(f.Output, isPlot))
	r, err := f.write(inputs, func() (simReport, error) { return simulate(trace) })
	if err != nil {
		return err
	}
	c.Warn(r.warnings...)
	if r.line != nil && busy.Of(r.line).Dropped() > 0 {
		c.Warn(fmt.Errorf("the trace and the plot lack the last %s, past the limit of %s", words.CountOf(busy.Of(r.line).Dropped(), "interval"), words.Grouped(busy.MaxSpans)))
	}
	r.explain = f.Explain
	err = c.print(r)
	if !c.json && (f.Output != nil || f.Trace != "") {
		job.WriteWritten(c.stdout, append(f.Output, f.Trace)...)
	}
	return err
}

func isPlot(path string) bool { return strings.EqualFold(filepath.Ext(path), ".png") }

// write starts the files before the work, so that a wrong name costs no time, and fills them after it.
func (f simOutputFlags) write(inputs []string, work func() (simReport, error)) (r simReport, err error) {
	if err := job.DistinctOutputs(append(f.Output, f.Trace)...); err != nil {
		return r, err
	}
	policy := output.Policy{Force: f.Force, Inputs: inputs}
	var files []*output.File
	for _, path := range f.Output {
		if err := output.CheckName(path, "a table or a plot", ".csv", ".json", ".png"); err != nil {
			return r, err
		}
		file, err := policy.Create(path)
		if err != nil {
			return r, err
		}
		defer file.Discard()
		files = append(files, file)
	}
	if f.Trace != "" {
		file, err := policy.Create(f.Trace)
		if err != nil {
			return r, err
		}
		defer file.Discard()
		files = append(files, file)
	}
	if r, err = work(); err != nil {
		return r, err
	}
	for i, file := range files {
		switch path := file.Path(); {
		case i == len(f.Output):
			err = r.line.WriteTrace(file)
		case isPlot(path):
			err = plot.WritePNG(file, r.panels()...)
		case strings.EqualFold(filepath.Ext(path), ".csv"):
			err = r.table.WriteCSV(file)
		default:
			err = file.WriteJSON(r.table)
		}
		if err != nil {
			return r, err
		}
	}
	return r, output.Commit(files...)
}
