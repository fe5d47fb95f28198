package bench

import (
	"cmp"
	"context"
	"runtime"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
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

// findBench is the finder's cases at one window size.
type findBench struct {
	Options
	*standard
	size    int
	results []Result
}

// Find measures the finder. Times run from the first frame read to the last
// cluster written, and so leave out the darks and the start of the GPU.
func Find(ctx context.Context, o Options) (results []Result, err error) {
	device, err := o.openGPU()
	if err != nil {
		return nil, err
	} else if device != nil {
		defer device.Close()
	}
	s, err := newStandard(ctx, o)
	defer s.close()
	if err != nil {
		return nil, err
	}
	file, err := repeated(s.file, o.frames(writtenFrames))
	if err != nil {
		return nil, err
	}
	read, err := measureRead(ctx, file, runtime.GOMAXPROCS(0), o)
	if err != nil {
		return nil, err
	}
	read.Case = "read alone"
	results = append(results, read)
	var floors links
	if device != nil {
		if floors, err = measureLinks(device, s, o); err != nil {
			return nil, err
		}
		if floors.resident, err = upload(device, s.file, min(o.frames(residentFrames), o.scaled(residentFrames))); err != nil {
			return nil, err
		}
		results = append(results, floors.upload, floors.download, floors.both)
	}
	for _, size := range o.Sizes {
		b := &findBench{Options: o, standard: s, size: size}
		if err := b.measureAll(ctx, read, floors); err != nil {
			return nil, err
		}
		results = append(results, b.results...)
	}
	return results, nil
}

func (b *findBench) measureAll(ctx context.Context, read Result, gpu links) error {
	memory, err := frame.FromMemory(b.pedestal.Shape, unsafeslice.As[uint16](b.pixels))
	if err != nil {
		return err
	}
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
	pinned, err := frame.FromMemory(b.pedestal.Shape, unsafeslice.As[uint16](gpu.pinned))
	if err != nil {
		return err
	}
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
	src, err := repeated(c.source, b.frames(c.frames))
	if err != nil {
		return nil, err
	}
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
