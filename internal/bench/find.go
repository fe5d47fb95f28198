package bench

import (
	"cmp"
	"context"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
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

// findBench is the finder's cases at one window size.
type findBench struct {
	*suite
	size      int
	threshold cluster.Threshold
}

// Find measures the finder. Times run from the first frame read to the last
// cluster written, and so leave out the darks and the start of the GPU.
func Find(ctx context.Context, o Options) ([]Result, error) {
	return o.onStandard(ctx, func(s *suite) error {
		read, err := s.measureRead("read alone", repeated(s.file, o.frames(writtenFrames)), runtime.GOMAXPROCS(0))
		if err == nil && s.device != nil {
			if err = s.measureLinks(); err != nil {
				return err
			}
			s.results = append(s.results, s.gpu.upload, s.gpu.download, s.gpu.both)
			// All of the run, since a batch that spanned two repeats would have to be copied together.
			s.gpu.resident, err = offload.Upload(s.device, repeated(s.file, min(o.frames(residentFrames), o.scaled(residentFrames))))
		}
		for i := 0; i < len(o.Sizes) && err == nil; i++ {
			b := findBench{s, o.Sizes[i], cluster.Auto}
			if err = b.measureAll(read); err == nil && slices.Contains(o.Outputs, "image") {
				err = b.measureImages(read)
			}
		}
		return err
	})
}

func (b findBench) measureAll(read Result) error {
	memory, gpu := b.holding(b.pixels), b.gpu
	stores, err := b.measureStores()
	if err != nil {
		return err
	}
	// stored measures the cases that store their clusters, beside the fastest that the device could feed them.
	stored := func(device compute.Device, threads int, feed Result) error {
		if _, err := b.find(findCase{"memory, results kept", memory, keep, device, threads, writtenFrames}, feed); err != nil {
			return err
		}
		for _, s := range stores {
			if _, err := b.find(findCase{"file to " + s.name, b.file, s.to, device, threads, writtenFrames}, slowest(feed, read, s.alone)); err != nil {
				return err
			}
		}
		return nil
	}
	if b.Compute.Device != compute.GPU {
		var fastest Result
		for _, n := range threadCounts(b.Compute.Threads) {
			if fastest, err = b.findBoth(findCase{"memory", memory, drop, compute.CPU, n, n * framesPerThread}, Result{}); err != nil {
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
	for _, c := range []findCase{{"pinned memory", b.holding(gpu.pinned), drop, compute.GPU, 0, gpuFrames}, {"memory", memory, drop, compute.GPU, 0, gpuFrames}} {
		if _, err := b.findBoth(c, gpu.upload); err != nil {
			return err
		}
	}
	if _, err := b.findBoth(findCase{"GPU memory", gpu.resident, drop, compute.GPU, 0, residentFrames}, Result{}); err != nil {
		return err
	}
	return stored(compute.GPU, 0, gpu.upload)
}

func slowest(results ...Result) Result {
	return slices.MaxFunc(results, func(a, b Result) int { return cmp.Compare(a.Warm, b.Warm) })
}

// threadCounts doubles up to the cores, unless a number is given.
func threadCounts(threads int) (counts []int) {
	cores := cmp.Or(threads, runtime.GOMAXPROCS(0))
	for n := cmp.Or(threads, 1); n < cores; n *= 2 {
		counts = append(counts, n)
	}
	return append(counts, cores)
}

// findBoth measures a case with the default rule, whose result it returns, and then with the plain one.
func (b findBench) findBoth(c findCase, floor Result) (Result, error) {
	result, err := b.find(c, floor)
	if err == nil {
		b.threshold, c.name = cluster.Track, c.name+", plain rule"
		_, err = b.find(c, floor)
	}
	return result, err
}

// find measures a case. Its floor is an engine that was measured alone, if there is one.
func (b findBench) find(c findCase, floor Result) (Result, error) {
	options := cluster.Options{Size: b.size, Threshold: b.threshold, Compute: b.Compute}
	options.Compute.Device, options.Compute.Threads = c.device, c.threads
	return b.add(Result{Case: c.name, Device: c.device, Size: b.size, Floor: floor.Case}, floor.Warm, func(r *Result) (*timeline.Timeline, error) {
		sink, done, err := c.to()
		if err != nil {
			return nil, err
		}
		defer done()
		src := repeated(c.source, b.frames(c.frames))
		runtime.GC() // so that no run pays for the one before
		summary, err := cluster.Find(b.ctx, src, b.pedestal, sink, options)
		if err != nil {
			return nil, err
		}
		r.take(summary)
		return summary.Timeline, nil
	})
}

func (r *Result) take(summary *cluster.Summary) {
	r.Backend, r.Threads = summary.Backend.Kernels, summary.Backend.Threads
	r.ClustersPerFrame = float64(summary.Clusters) / float64(summary.Frames)
}

// A destination opens the place where a run's clusters go. done discards them.
type destination func() (sink cluster.Sink, done func(), err error)

func drop() (cluster.Sink, func(), error) { return dropped, func() {}, nil }
func keep() (cluster.Sink, func(), error) { return new(kept), func() {}, nil }

// store is an output of the find command.
type store struct {
	name  string
	to    destination
	alone Result
}

// measureStores times each output by itself, on clusters that were found before.
func (b findBench) measureStores() (stores []store, err error) {
	batches, err := b.clusters(b.ctx, b.size)
	if err != nil {
		return nil, err
	}
	// As long a run as the cases have.
	var run []*cluster.Batch
	frames := 0
	for i := 0; frames < b.frames(writtenFrames); i = (i + 1) % len(batches) {
		run, frames = append(run, batches[i]), frames+batches[i].Len()
	}
	for _, name := range b.Outputs {
		if name == "image" {
			continue
		}
		to := func() (cluster.Sink, func(), error) {
			w, err := format.CreateClusters(filepath.Join(b.dir, "out."+name), batches[0].Layout(), format.CreateOptions{})
			return w, func() { _ = w.Close() }, err
		}
		alone, err := b.add(Result{Case: "write " + name + " alone", Size: b.size}, 0, func(*Result) (*timeline.Timeline, error) {
			sink, done, err := to()
			if err != nil {
				return nil, err
			}
			defer done()
			return timed(frames, func() error { return writeAll(b.ctx, sink, run) })
		})
		if err != nil {
			return nil, err
		}
		stores = append(stores, store{name, to, alone})
	}
	return stores, nil
}

func writeAll(ctx context.Context, sink cluster.Sink, batches []*cluster.Batch) error {
	for _, batch := range batches {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := sink.Write(batch); err != nil {
			return err
		}
	}
	return nil
}
