package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/bench"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/kernel/filter"
	"github.com/sluice-xray/sluice/internal/live/session"
)

type benchCommand struct {
	What    string         `arg:"" default:"find" enum:"find,hist,sum,filter,io,live" help:"What to measure: find, hist, sum, filter, io or live."`
	Size    []int          `default:"3,9" placeholder:"N" help:"Window sizes (default: 3,9)."`
	Bins    []int          `default:"100,1000,4000" placeholder:"N" help:"With hist: numbers of bins (default: 100,1000,4000)."`
	Shape   job.Shape      `placeholder:"ROWSxCOLS" help:"With find, sum and io: the frames' shape (default: 400x400)."`
	To      []string       `enum:"clust,npy,parquet,image" placeholder:"KIND" help:"With find: the outputs of the runs from a file: clust, npy or parquet (default: clust). With image, also the runs from frames to an image."`
	Device  compute.Device `enum:"auto,cpu,gpu" default:"auto" help:"The device to measure; auto measures each that there is."`
	Threads int            `placeholder:"N" help:"CPU threads (default: from 1 up to every core)."`
	Batch   int            `placeholder:"N" help:"Frames in a batch."`
	Frames  int            `placeholder:"N" help:"Frames in each run (default: a few tenths of a second's worth, or 100,000 with sum)."`
	Repeats *int           `placeholder:"N" help:"Warm runs, after a cold one (default: 5, or 3 with sum)."`
	Dir     string         `placeholder:"DIR" help:"Where to put up to 3 GB of files for a while (default: the temporary folder)."`
	Read    string         `placeholder:"FILE" help:"With io: measure reading this file of frames."`
	Ladder  bool           `help:"With find: run each schedule of copies and kernels on the GPU, from serial to zero-copy."`

	benchFilterFlags `embed:""`
	benchLiveFlags   `embed:""`
	benchLadderFlags `embed:""`
}

func (b *benchCommand) Run(ctx context.Context, c *console) error {
	const maxFrames = 1 << 30
	o := bench.Options{Sizes: b.Size, Bins: b.Bins, Outputs: b.To, Shape: frame.Shape(b.Shape), Compute: compute.Options{Device: b.Device, Threads: b.Threads, Batch: b.Batch},
		Frames: b.Frames, Repeats: b.repeats(), Dir: b.Dir, Read: b.Read, Started: func(name string) { c.Progress(name, -1)(0) }}
	for _, size := range b.Size {
		if err := (cluster.Options{Size: size, Compute: o.Compute}).Check(); err != nil {
			return job.Usage(err)
		}
	}
	if b.Frames < 0 || b.Frames > maxFrames || o.Repeats < 1 {
		return usagef("%w must be from 1 to %d, and %w at least 1", option.Named("frames"), maxFrames, option.Named("repeats"))
	}
	switch {
	case b.What != "io" && b.Read != "":
		return usagef("%w goes with bench io", option.Named("read"))
	case b.Shape != job.Shape{} && (b.What != "find" && b.What != "sum" && b.What != "io" || b.Ladder || b.Read != ""):
		return usagef("%w goes with bench sum, bench find and bench io, without %w and %w",
			option.Named("shape"), option.Named("ladder"), option.Named("read"))
	case b.To != nil && (b.What != "find" || b.Ladder):
		return usagef("%w goes with bench find, without %w", option.Named("to"), option.Named("ladder"))
	case b.What != "find" && b.Ladder:
		return usagef("%w goes with bench find", option.Named("ladder"))
	case len(b.Size) == 0 && (b.Ladder || b.What == "live"):
		return usagef("%w needs a value", option.Named("size"))
	case b.Ladder:
		return b.ladder(ctx, c, o)
	case b.What == "filter":
		return b.filter(ctx, c, o)
	case b.What == "live":
		return b.live(ctx, c, o)
	case b.What == "sum":
		return b.sum(ctx, c, o)
	}
	if o.Outputs == nil {
		o.Outputs = []string{"clust"}
	}
	measure := map[string]func(context.Context, bench.Options) ([]bench.Result, error){"find": bench.Find, "hist": bench.Hist, "io": bench.IO}[b.What]
	o.Started("making the standard run")
	results, err := measure(ctx, o)
	if err != nil {
		return err
	}
	return c.print(benchReport{bench.ThisMachine(), results})
}

func (b *benchCommand) repeats() int {
	switch {
	case b.Repeats != nil:
		return *b.Repeats
	case b.What == "sum": // whose runs are long
		return 3
	}
	return 5
}

type benchReport struct {
	bench.Machine
	Results []bench.Result `json:"results"`
}

func (r benchReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "%s, %s; commit %s\n", r.CPU, words.Count(r.Cores, "core"), r.Commit)
	if r.GPU != nil {
		fmt.Fprintf(w, "%s, driver %s\n\n", r.GPU.Name, r.Driver)
	} else {
		fmt.Fprintf(w, "%s\n\n", r.NoGPU)
	}
	orBlank := func(format string, value float64) string {
		if value == 0 {
			return ""
		}
		return fmt.Sprintf(format, value)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "case\tdevice\tsetting\tthreads\tcold µs\twarm µs\tframes/s\tcold faults\twarm faults\tof floor\tkB/frame\tbusy µs")
	for _, x := range r.Results {
		var engines []string
		for _, load := range x.Engines {
			engines = append(engines, fmt.Sprintf("%s %.1f", load.Engine, load.Busy))
		}
		settings := slices.DeleteFunc([]string{orBlank("size %.0f", float64(x.Size)), orBlank("%.0f bins", float64(x.Bins)), orBlank("batch %.0f", float64(x.Batch))},
			func(setting string) bool { return setting == "" })
		floor := orBlank("%.0f%%", 100*x.FloorShare)
		if x.Floor != "" {
			floor += " (" + x.Floor + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%.2f\t%.2f\t%s\t%s\t%s\t%s\t%s\t%s\n", x.Case, x.Device, strings.Join(settings, ", "), orBlank("%.0f", float64(x.Threads)),
			x.Cold, x.Warm, words.Grouped(int(x.FramesPerSecond)), words.Grouped(x.ColdPageFaults), words.Grouped(x.WarmPageFaults), floor,
			orBlank("%.1f", x.BytesPerFrame/1000), strings.Join(engines, ", "))
	}
	_ = table.Flush()
	writeKernels(w, r.Kernels)
}

func writeKernels(w io.Writer, kernels []cuda.Footprint) {
	if len(kernels) == 0 {
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nkernel\tthreads\tregisters\tshared bytes\toccupancy")
	for _, k := range kernels {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%.0f%%\n", k.Kernel, k.Threads, k.Registers, k.SharedBytes, 100*k.Occupancy)
	}
	_ = table.Flush()
}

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
	fmt.Fprintf(w, "Processed %s The longest latency was %.1f ms.\n", session.DescribeCounts(x.Counts, x.Latency, 0), x.Latency.Longest)
	var engines []string
	for _, load := range x.Engines {
		engines = append(engines, fmt.Sprintf("%s %.0f%%", load.Engine, 100*load.Share))
	}
	fmt.Fprintf(w, "Busy: %s. Both sides together used %.2f cores, and made %.2f allocations per frame.\n", strings.Join(engines, ", "), x.CoresUsed, x.Allocations)
}
