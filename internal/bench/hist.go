package bench

import (
	"cmp"
	"context"
	"fmt"
	"runtime"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/timeline"
)

// Frames in a run of the histogram, unless the options say otherwise.
const histCPUFrames, histGPUFrames = 1024, 8192

type histCase struct {
	source      frame.Source
	pedestal    *pedestal.Pedestal
	bins, batch int
	remark      string
}

// Hist measures filling a histogram from memory (pinned, for the GPU, unless a case says otherwise), and reading it out.
func Hist(ctx context.Context, o Options) (results []Result, err error) {
	err = o.onStandard(ctx, func(s *standard, gpu links) (err error) {
		raw := unsafeslice.As[uint16](s.pixels)
		floats := make([]float32, len(raw))
		for i, value := range raw {
			floats[i] = float32(value)
		}
		if o.Compute.Device != compute.GPU {
			results, err = measureHistCases(ctx, o, s, raw, floats, compute.CPU, links{})
		}
		if err != nil || gpu.device == nil {
			return err
		}
		pinned, err := pinnedCopy(gpu.device, unsafeslice.Bytes(floats))
		if err != nil {
			return err
		}
		onGPU, err := measureHistCases(ctx, o, s, unsafeslice.As[uint16](gpu.pinned), unsafeslice.As[float32](pinned), compute.GPU, gpu)
		results = append(append(results, gpu.upload, gpu.download), onGPU...)
		return err
	})
	return results, err
}

func measureHistCases(ctx context.Context, o Options, s *standard, raw []uint16, floats []float32, device compute.Device, floors links) (results []Result, err error) {
	shape := s.pedestal.Shape
	rawSource, floatSource, ordinary := inMemory(shape, raw), inMemory(shape, floats), inMemory(shape, unsafeslice.As[uint16](s.pixels))
	batches := []int{32, 128, 512}
	if o.Compute.Batch > 0 {
		batches = []int{o.Compute.Batch}
	}
	var cases []histCase
	for _, bins := range o.Bins {
		usual := batches[len(batches)/2]
		for _, batch := range batches {
			cases = append(cases, histCase{rawSource, nil, bins, batch, ""})
		}
		cases = append(cases, histCase{rawSource, s.pedestal, bins, usual, ""}, histCase{floatSource, nil, bins, usual, ""})
		if device == compute.GPU {
			cases = append(cases, histCase{ordinary, nil, bins, usual, ", ordinary memory"}, histCase{ordinary, s.pedestal, bins, usual, ", ordinary memory"})
		}
	}
	o.Compute.Device = device
	for i, c := range cases {
		measured, err := c.measure(ctx, o, floors, i == 0 || c.bins != cases[i-1].bins)
		if err != nil {
			return nil, err
		}
		results = append(results, measured...)
		runtime.GC()
	}
	return results, nil
}

func (c histCase) measure(ctx context.Context, o Options, floors links, readOut bool) ([]Result, error) {
	info, frames := c.source.Info(), histCPUFrames
	options := hist.Options{Axis: hist.Axis{Bins: c.bins, Lo: 3500, Hi: 7500}, Pedestal: c.pedestal, Compute: o.Compute}
	options.Compute.Batch = c.batch
	name := fmt.Sprint("fill ", info.Type)
	if c.pedestal != nil {
		options.Axis.Lo, options.Axis.Hi, name = -500, 3500, name+", tracked"
	}
	if o.Compute.Device == compute.GPU {
		frames = histGPUFrames
	}
	src := repeated(c.source, cmp.Or(o.Frames, frames))
	filler, err := hist.NewFiller(src, options)
	if err != nil {
		return nil, err
	}
	defer filler.Close()
	backend := filler.Backend()
	r := Result{Case: name + c.remark, Device: backend.Device, Backend: backend.Kernels, Threads: backend.Threads, Bins: c.bins, Batch: backend.Batch}
	fill, err := o.measure(r, func(*Result) (*timeline.Timeline, error) {
		summary, err := filler.Fill(ctx, src)
		if err != nil {
			return nil, err
		}
		return summary.Timeline, nil
	})
	fill.FloorShare = floors.upload.Warm * float64(info.Type.Size()) / 2 / fill.Warm
	if err != nil || !readOut {
		return []Result{fill}, err
	}

	// A read-out is one "frame", so its times are those of the whole histogram.
	results, bytes := []Result{fill}, float64(4*info.Shape.Pixels()*c.bins)
	r.Batch, r.BytesPerFrame = 0, bytes
	ways := []struct {
		name string
		read func() error
	}{
		{"read out in place", func() error { _, err := filler.ReadOut(func([]uint32) error { return nil }); return err }},
		{"read out to new memory", func() error { _, err := filler.Histogram(); return err }},
	}
	if backend.Device == compute.CPU {
		ways = ways[1:] // in place, there is nothing to do
	}
	for _, way := range ways {
		r.Case = way.name
		measured, err := o.measure(r, func(*Result) (*timeline.Timeline, error) { runtime.GC(); return timed(1, way.read) })
		if err != nil {
			return nil, err
		}
		measured.FloorShare = floors.download.Warm * bytes / max(1, floors.download.BytesPerFrame) / measured.Warm
		results = append(results, measured)
	}
	return results, nil
}
