package bench

import (
	"cmp"
	"context"
	"runtime"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/timeline"
)

// Standard frames in a run, unless the options say otherwise: a few tenths of
// a second, or a gigabyte or two of results that are stored.
const (
	framesPerThread = 2048
	gpuFrames       = 32768
	residentFrames  = 8192 // all on the GPU at once
	writtenFrames   = 4096
)

type findCase struct {
	name    string
	source  frame.Source
	to      destination
	device  compute.Device
	threads int
	frames  int
}

// findBench is the finder's cases, at one window size after another.
type findBench struct {
	Options
	*standard
	size    int
	results []Result
}

// Find measures the finder. Times run from the first frame read to the last
// cluster written, and so leave out the darks and the start of the GPU.
func Find(ctx context.Context, o Options) (results []Result, err error) {
	err = o.onStandard(ctx, func(s *standard, gpu links) error {
		b := &findBench{Options: o, standard: s}
		err := b.measureSizes(ctx, gpu)
		results = b.results
		return err
	})
	return results, err
}

func (b *findBench) measureSizes(ctx context.Context, gpu links) error {
	read, err := measureRead(ctx, repeated(b.file, b.frames(writtenFrames)), runtime.GOMAXPROCS(0), b.Options)
	if err != nil {
		return err
	}
	read.Case = "read alone"
	b.results = []Result{read}
	if gpu.device != nil {
		b.results = append(b.results, gpu.upload, gpu.download, gpu.both)
		// All of the run, since a batch that spanned two repeats would have to be copied together.
		gpu.resident, err = offload.Upload(gpu.device, repeated(b.file, min(b.frames(residentFrames), b.scaled(residentFrames))))
	}
	for i := 0; i < len(b.Sizes) && err == nil; i++ {
		b.size = b.Sizes[i]
		err = b.measureAll(ctx, read, gpu)
	}
	return err
}

func (b *findBench) measureAll(ctx context.Context, read Result, gpu links) error {
	memory := inMemory(b.pedestal.Shape, unsafeslice.As[uint16](b.pixels))
	stores, err := b.measureStores(ctx)
	if err != nil {
		return err
	}
	// stored measures the cases that store their clusters, beside the fastest that the device could feed them.
	stored := func(device compute.Device, threads int, feed Result) error {
		if _, err := b.add(ctx, findCase{"memory, results kept", memory, keep, device, threads, writtenFrames}, feed); err != nil {
			return err
		}
		for _, s := range stores {
			if _, err := b.add(ctx, findCase{"file to " + s.name, b.file, s.to, device, threads, writtenFrames}, feed, read, s.alone); err != nil {
				return err
			}
		}
		return nil
	}
	if b.Compute.Device != compute.GPU {
		var fastest Result
		for _, n := range threadCounts(b.Compute.Threads) {
			if fastest, err = b.add(ctx, findCase{"memory", memory, drop, compute.CPU, n, n * framesPerThread}); err != nil {
				return err
			}
		}
		if err := stored(compute.CPU, b.Compute.Threads, fastest); err != nil {
			return err
		}
	}
	if gpu.pinned == nil {
		return nil
	}
	pinned := inMemory(b.pedestal.Shape, unsafeslice.As[uint16](gpu.pinned))
	for _, c := range []findCase{{"pinned memory", pinned, drop, compute.GPU, 0, gpuFrames}, {"memory", memory, drop, compute.GPU, 0, gpuFrames}} {
		if _, err := b.add(ctx, c, gpu.upload); err != nil {
			return err
		}
	}
	if _, err := b.add(ctx, findCase{"GPU memory", gpu.resident, drop, compute.GPU, 0, residentFrames}); err != nil {
		return err
	}
	return stored(compute.GPU, 0, gpu.upload)
}

// threadCounts doubles up to the cores, unless a number is given.
func threadCounts(threads int) (counts []int) {
	cores := cmp.Or(threads, runtime.GOMAXPROCS(0))
	for n := cmp.Or(threads, 1); n < cores; n *= 2 {
		counts = append(counts, n)
	}
	return append(counts, cores)
}

// add measures a case. Its floor is the slowest of some engines, each measured alone.
func (b *findBench) add(ctx context.Context, c findCase, engines ...Result) (Result, error) {
	r, err := b.measure(Result{Case: c.name, Size: b.size}, func(r *Result) (*timeline.Timeline, error) { return b.run(ctx, c, r) })
	for _, engine := range engines {
		if share := engine.Warm / r.Warm; share > r.FloorShare {
			r.Floor, r.FloorShare = engine.Case, share
		}
	}
	b.results = append(b.results, r)
	return r, err
}

func (b *findBench) run(ctx context.Context, c findCase, r *Result) (*timeline.Timeline, error) {
	src := repeated(c.source, b.frames(c.frames))
	options := cluster.Options{Size: b.size, Compute: b.Compute}
	options.Compute.Device, options.Compute.Threads = c.device, c.threads
	sink, done, err := c.to()
	if err != nil {
		return nil, err
	}
	defer done()
	runtime.GC() // so that no run pays for the one before
	summary, err := cluster.Find(ctx, src, b.pedestal, sink, options)
	if err != nil {
		return nil, err
	}
	r.Device, r.Backend, r.Threads = c.device, summary.Backend.Kernels, summary.Backend.Threads
	r.ClustersPerFrame = float64(summary.Clusters) / float64(summary.Frames)
	return summary.Timeline, nil
}
