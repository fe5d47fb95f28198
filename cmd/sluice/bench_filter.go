package main

import (
	"context"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/bench"
	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/kernel/filter"
)

type benchFilterFlags struct {
	Chain       string `default:"blur,sobel,threshold=96" placeholder:"STEP,..." help:"With filter: the chain (default: blur,sobel,threshold=96)."`
	PacedFrames int    `default:"900" placeholder:"N" help:"With filter: frames in the run at 60 frames/s; 0 leaves it out (default: 900)."`
}

func (b *benchCommand) filter(ctx context.Context, c *console, o bench.Options) error {
	const maxPacedFrames = 60 * 60 * 60 * 24
	chain, err := filter.Parse(b.Chain)
	if err != nil {
		return job.Usage(err)
	}
	if b.PacedFrames < 0 || b.PacedFrames > maxPacedFrames {
		return usagef("%w must be from 0 to %d, which takes a day", option.Named("paced-frames"), maxPacedFrames)
	}
	o.Started("making the scene")
	results, err := bench.Filter(ctx, o, chain, b.PacedFrames)
	if err != nil {
		return err
	}
	return c.print(benchFilterReport{bench.ThisMachine(), results})
}

type benchFilterReport struct {
	bench.Machine
	bench.FilterResults
}

func (r benchFilterReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "%s on a synthetic 1920×1080 scene; %s frames were checked, and equal plain Go's.\n", r.Chain, words.Grouped(r.Checked))
	benchReport{r.Machine, r.Results}.WriteText(w)
	for _, p := range r.Paced {
		fmt.Fprintf(w, "\nPaced on %v: %s at %d frames/s, %s dropped.\nLatency: median %.2f ms, 99th percentile %.2f ms, highest %.2f ms.\n",
			p.Backend, words.CountOf(p.Frames, "frame"), p.FramesPerSecond, words.Grouped(p.Dropped), p.Latency.Median, p.Latency.P99, p.Latency.Longest)
	}
}
