package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/timeline"
)

// pipelineFlags belong to every command that processes frames. Embed them with
// `embed:"" group:"Running"`.
type pipelineFlags struct {
	Device  compute.Device `enum:"auto,cpu,gpu" default:"auto" help:"Where to compute; the result is the same."`
	Threads int            `placeholder:"N" help:"Compute threads on the CPU (default: most cores)."`
	Batch   int            `placeholder:"N" help:"Frames in a batch (default: chosen by their size)."`
	Frames  frameRange     `placeholder:"FIRST:END" help:"Only these frames, by position from 0; END is not included."`
	Explain bool           `help:"Print each engine's busy time, the floor and the bottleneck."`
	Trace   string         `placeholder:"OUT.json" help:"Write a trace that Perfetto opens."`
}

// Validate is called by the parser.
func (f pipelineFlags) Validate() error { return f.options(nil).Check() }

func (f pipelineFlags) options(progress func(done int)) compute.Options {
	return compute.Options{Device: f.Device, Threads: f.Threads, Batch: f.Batch, Trace: f.Trace != "", Progress: progress}
}

// timing delivers what --explain and --trace ask for.
type timing struct {
	explain bool
	trace   *output.File
}

// startTiming checks the trace's file before the work. Defer discard.
func (f pipelineFlags) startTiming(policy output.Policy) (t timing, err error) {
	t.explain = f.Explain
	if f.Trace != "" {
		t.trace, err = policy.Create(f.Trace)
	}
	return t, err
}

func (t timing) discard() { t.trace.Discard() }

// finish writes the trace, and returns the part of the report about time.
func (t timing) finish(line *timeline.Timeline) (timingReport, error) {
	r := timingReport{Seconds: line.Wall.Seconds()}
	if line.Frames > 0 {
		r.FramesPerSecond = float64(line.Frames) / r.Seconds
	}
	if t.explain {
		r.Explain = new(line.Explain())
	}
	if t.trace == nil {
		return r, nil
	}
	if err := line.WriteTrace(t.trace); err != nil {
		return r, err
	}
	return r, output.Commit(t.trace)
}

// timingReport is embedded in the report of a command that processes frames.
type timingReport struct {
	Seconds         float64               `json:"seconds"`
	FramesPerSecond float64               `json:"frames_per_second"`
	Explain         *timeline.Explanation `json:"explain,omitempty"`
}

func (r timingReport) rate() string {
	return fmt.Sprintf("%.2f s, %s frames/s", r.Seconds, grouped(int(r.FramesPerSecond)))
}

// writeRun says what did the work, why, and how fast.
func (r timingReport) writeRun(w io.Writer, b compute.Backend) {
	fmt.Fprintf(w, "Ran on %v: %s.\n", b, r.rate())
	if b.Reason != "" {
		fmt.Fprintf(w, "--device auto chose the %s: %s.\n", strings.ToUpper(string(b.Device)), b.Reason)
	}
}

func (r timingReport) writeExplanation(w io.Writer) {
	if r.Explain != nil {
		fmt.Fprintf(w, "\n%v", r.Explain)
	}
}
