package bench

import (
	"fmt"
	"runtime"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/synth"
	"github.com/sluice-xray/sluice/timeline"
)

const imageZoom = 4

// imageBench is the way from raw frames to an image, by the default method. Times leave out the learning.
type imageBench struct {
	findBench
	options eta.Options
	tables  *eta.Tables
}

func (b findBench) measureImages(read Result) (err error) {
	m := imageBench{findBench: b, options: eta.Options{Shape: b.pedestal.Shape, Zoom: imageZoom}}
	if m.tables, err = (&eta.Frames{Source: b.file, Pedestal: b.pedestal}).Learn(b.ctx, m.options); err != nil {
		return err
	}
	type imageCase struct {
		findCase
		floor Result
	}
	var cases []imageCase
	add := func(name string, src frame.Source, device compute.Device, threads, frames int, floor Result) {
		cases = append(cases, imageCase{findCase{name + " to image", src, nil, device, threads, frames}, floor})
	}
	memory, onCPU, onGPU := b.holding(b.pixels), b.Compute.Device != compute.GPU, b.gpu.pinned != nil
	if onCPU {
		for _, n := range threadCounts(b.Compute.Threads) {
			add("memory", memory, compute.CPU, n, n*framesPerThread, Result{})
		}
		add("file", b.file, compute.CPU, b.Compute.Threads, writtenFrames, Result{})
	}
	if onGPU {
		add("pinned memory", b.holding(b.gpu.pinned), compute.GPU, 0, gpuFrames, b.gpu.upload)
		add("memory", memory, compute.GPU, 0, gpuFrames, b.gpu.upload)
		add("GPU memory", b.gpu.resident, compute.GPU, 0, residentFrames, Result{})
		add("file", b.file, compute.GPU, 0, gpuFrames, slowest(b.gpu.upload, read))
	}
	// The second is the most work that a frame can be, and the last is lit all over.
	for _, bright := range []struct {
		flux   float64
		frames int
	}{{0.1, 16}, {0.4, 2}, {2, 16}} {
		src, err := b.lit(bright.flux, b.scaled(bright.frames))
		if err != nil {
			return err
		}
		name := fmt.Sprint("a flux of ", bright.flux)
		if onCPU {
			add(name, src, compute.CPU, 1, bright.frames, Result{})
		}
		if onGPU {
			add(name, src, compute.GPU, 0, 64*bright.frames, b.gpu.upload)
		}
	}
	for i := 0; i < len(cases) && err == nil; i++ {
		err = m.measure(cases[i].findCase, cases[i].floor)
	}
	return err
}

// lit returns frames of the standard sensor at another flux.
func (b findBench) lit(flux float64, frames int) (frame.Source, error) {
	run := synth.Standard().Resized(b.shape())
	run.Photons = int(flux * float64(b.shape().Pixels()))
	src, err := run.Data(frames)
	if err != nil {
		return nil, err
	}
	all := frame.NewBatch(src.Info(), frames)
	return inMemory(b.shape(), unsafeslice.As[uint16](all.Pixels)), src.Read(0, all)
}

func (m imageBench) measure(c findCase, floor Result) error {
	options := cluster.Options{Size: m.size, Compute: m.Compute}
	options.Compute.Device, options.Compute.Threads = c.device, c.threads
	_, err := m.add(Result{Case: c.name, Device: c.device, Size: m.size, Floor: floor.Case}, floor.Warm, func(r *Result) (*timeline.Timeline, error) {
		imager, err := eta.NewImager(m.tables, m.options)
		if err != nil {
			return nil, err
		}
		frames := &eta.Frames{Source: repeated(c.source, min(m.frames(c.frames), m.scaled(c.frames))), Pedestal: m.pedestal, Options: options}
		runtime.GC()
		summary, err := imager.Find(m.ctx, frames, nil)
		if err != nil {
			return nil, err
		}
		r.take(summary)
		return summary.Timeline, nil
	})
	return err
}
