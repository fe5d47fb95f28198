package bench

import (
	"cmp"
	"context"
	"path/filepath"
	"runtime"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/unsafeslice"
	"github.com/sluice-xray/sluice/timeline"
)

// Frames in a run, unless the options say otherwise: a few tenths of a second,
// or a gigabyte or two of results that are kept.
const (
	framesPerThread = 2048
	gpuFrames       = 32768
	keptFrames      = 4096
)

// destination is where a case's clusters go.
type destination int

const (
	inPlace destination = iota // the sink is handed them in the ring
	kept                       // copied to new memory, as a program that holds them would
	toFile
)

type findCase struct {
	name    string
	source  frame.Source
	to      destination
	device  compute.Device
	threads int
	frames  int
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
	memory, err := frame.FromMemory(s.pedestal.Shape, unsafeslice.As[uint16](s.pixels))
	if err != nil {
		return nil, err
	}
	var cases []findCase
	if o.Compute.Device != compute.GPU {
		cases = cpuCases(memory, s.file, o.Compute.Threads)
	}
	var floors links
	if device != nil {
		if floors, err = measureLinks(device, s, o); err != nil {
			return nil, err
		}
		pinned, err := frame.FromMemory(s.pedestal.Shape, unsafeslice.As[uint16](floors.pinned))
		if err != nil {
			return nil, err
		}
		results = append(results, floors.upload, floors.download, floors.both)
		cases = append(cases,
			findCase{"pinned memory", pinned, inPlace, compute.GPU, 0, gpuFrames},
			findCase{"memory", memory, inPlace, compute.GPU, 0, gpuFrames},
			findCase{"memory, results kept", memory, kept, compute.GPU, 0, keptFrames},
			findCase{"file to file", s.file, toFile, compute.GPU, 0, keptFrames})
	}
	for _, size := range o.Sizes {
		for _, c := range cases {
			r, err := o.measure(Result{Case: c.name, Size: size}, func(r *Result) (*timeline.Timeline, error) { return c.run(ctx, s, o, r) })
			if err != nil {
				return nil, err
			}
			if c.device == compute.GPU {
				r.FloorShare = floors.upload.Warm / r.Warm
			}
			results = append(results, r)
		}
	}
	return results, nil
}

// cpuCases doubles the threads up to the cores, unless their number is given.
func cpuCases(memory, file frame.Source, threads int) []findCase {
	first, cores := cmp.Or(threads, 1), cmp.Or(threads, runtime.GOMAXPROCS(0))
	cases := []findCase{{"file to file", file, toFile, compute.CPU, first, framesPerThread}, {"memory, results kept", memory, kept, compute.CPU, first, framesPerThread}}
	for n := first; ; n = min(2*n, cores) {
		cases = append(cases, findCase{"memory", memory, inPlace, compute.CPU, n, n * framesPerThread})
		if n == cores {
			return cases
		}
	}
}

func (c findCase) run(ctx context.Context, s *standard, o Options, r *Result) (*timeline.Timeline, error) {
	src, err := repeated(c.source, cmp.Or(o.Frames, c.frames))
	if err != nil {
		return nil, err
	}
	options := cluster.Options{Size: r.Size, Compute: o.Compute}
	options.Compute.Device, options.Compute.Threads = c.device, c.threads

	var held []*cluster.Batch
	var sink cluster.Sink = cluster.SinkFunc(func(b *cluster.Batch) error {
		if c.to == kept {
			held = append(held, b.Clone())
		}
		return nil
	})
	if c.to == toFile {
		file, err := format.CreateClusters(filepath.Join(s.dir, "out.clust"), options.Output(frame.Info{}), format.CreateOptions{})
		if err != nil {
			return nil, err
		}
		defer file.Close()
		sink = file
	}
	runtime.GC() // so that no run pays for the one before
	summary, err := cluster.Find(ctx, src, s.pedestal, sink, options)
	if err != nil {
		return nil, err
	}
	r.Device, r.Backend, r.Threads = c.device, summary.Backend.Kernels, summary.Backend.Threads
	r.ClustersPerFrame = float64(summary.Clusters) / float64(summary.Frames)
	return summary.Timeline, nil
}
