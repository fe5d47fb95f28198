package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/bench"
	"github.com/sluice-xray/sluice/internal/live/session"
)

type benchLiveFlags struct {
	FPS      float64       `name:"fps" default:"2000" placeholder:"N" help:"With live: frames per second (default: 2000)."`
	Duration time.Duration `default:"10s" help:"With live: how long to keep that up."`
	Ports    int           `default:"1" placeholder:"N" help:"With live: the ports that share each frame."`
}

func (b *benchCommand) live(ctx context.Context, c *console, o bench.Options) error {
	if frames := b.FPS * b.Duration.Seconds(); !(b.FPS > 0 && frames >= 1 && frames <= 1<<30) || b.Ports < 1 {
		return usagef("%w and %w must make from 1 to %d frames, and %w is at least 1",
			option.Named("fps"), option.Named("duration"), 1<<30, option.Named("ports"))
	} else if o.Frames == 0 {
		o.Frames = int(frames)
	}
	result, err := bench.Live(ctx, o, b.FPS, b.Ports)
	if err != nil {
		return err
	}
	return c.print(benchLiveReport{bench.ThisMachine(), result})
}

type benchLiveReport struct {
	bench.Machine
	Result bench.LiveResult `json:"result"`
}

func (r benchLiveReport) WriteText(w io.Writer) {
	x := r.Result
	fmt.Fprintf(w, "%s, %s; commit %s\n\n", r.CPU, words.Count(r.Cores, "core"), r.Commit)
	fmt.Fprintf(w, "Sent %s synthetic frames of 400x400 over loopback (ports: %d) in %.1f s: %s of the %s frames/s asked for.\n",
		words.Grouped(x.Sent), x.Ports, x.Seconds, words.Grouped(int(x.FramesPerSecond+0.5)), words.Grouped(int(x.Rate)))
	fmt.Fprintf(w, "Found %.0f clusters of size %d per frame on %v.\n", x.ClustersPerFrame, x.Size, x.Backend)
	fmt.Fprintf(w, "Processed %s The longest latency was %.1f ms.\n", session.DescribeCounts(x.Counts, x.Latency), x.Latency.Longest)
	var engines []string
	for _, load := range x.Engines {
		engines = append(engines, fmt.Sprintf("%s %.0f%%", load.Engine, 100*load.Share))
	}
	fmt.Fprintf(w, "Busy: %s. Both sides together used %.2f cores, and made %.2f allocations per frame.\n", strings.Join(engines, ", "), x.CoresUsed, x.Allocations)
}
