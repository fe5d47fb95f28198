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
	threshold   pedestal.Threshold
}

// Hist measures filling a histogram from memory (pinned, for the GPU, unless a case says otherwise), and reading it out.
func Hist(ctx context.Context, o Options) ([]Result, error) {
	return o.onStandard(ctx, func(s *suite) (err error) {
		raw := unsafeslice.As[uint16](s.pixels)
		floats := make([]float32, len(raw))
		for i, value := range raw {
			floats[i] = float32(value)
		}
		if o.Compute.Device != compute.GPU {
			err = s.measureHistCases(s.pixels, floats, compute.CPU, links{})
		}
		if err != nil || s.device == nil {
			return err
		}
		if err := s.measureLinks(); err != nil {
			return err
		}
		pinned, err := pinnedCopy(s.device, unsafeslice.Bytes(floats))
		if err != nil {
			return err
		}
		s.results = append(s.results, s.gpu.upload, s.gpu.download)
		return s.measureHistCases(s.gpu.pinned, unsafeslice.As[float32](pinned), compute.GPU, s.gpu)
	})
}

func (s *suite) measureHistCases(raw []byte, floats []float32, device compute.Device, floors links) error {
	rawSource, floatSource, ordinary := s.holding(raw), inMemory(s.pedestal.Shape, floats), s.holding(s.pixels)
	batches := []int{32, 128, 512}
	if s.Compute.Batch > 0 {
		batches = []int{s.Compute.Batch}
	}
	var cases []histCase
	for _, bins := range s.Bins {
		usual := batches[len(batches)/2]
		for _, batch := range batches {
			cases = append(cases, histCase{rawSource, nil, bins, batch, "", ""})
		}
		cases = append(cases, histCase{rawSource, s.pedestal, bins, usual, "", ""}, histCase{rawSource, s.pedestal, bins, usual, "", pedestal.Track}, histCase{floatSource, nil, bins, usual, "", ""})
		if device == compute.GPU {
			cases = append(cases, histCase{ordinary, nil, bins, usual, ", ordinary memory", ""}, histCase{ordinary, s.pedestal, bins, usual, ", ordinary memory", ""})
		}
	}
	for i, c := range cases {
		if err := s.measureHist(c, device, floors, i == 0 || c.bins != cases[i-1].bins); err != nil {
			return err
		}
		runtime.GC()
	}
	return nil
}

func (s *suite) measureHist(c histCase, device compute.Device, floors links, readOut bool) error {
	info, frames := c.source.Info(), histCPUFrames
	options := hist.Options{Axis: hist.Axis{Bins: c.bins, Lo: 3500, Hi: 7500}, Pedestal: c.pedestal, Threshold: c.threshold, Compute: s.Compute}
	options.Compute.Device, options.Compute.Batch = device, c.batch
	name := fmt.Sprint("fill ", info.Type)
	if c.pedestal != nil {
		options.Axis.Lo, options.Axis.Hi, name = -500, 3500, name+map[bool]string{false: ", corrected", true: ", tracked"}[c.threshold.IsPlain()]
	}
	if device == compute.GPU {
		frames = histGPUFrames
	}
	src := repeated(c.source, cmp.Or(s.Frames, frames))
	filler, err := hist.NewFiller(src, options)
	if err != nil {
		return err
	}
	defer filler.Close()
	backend := filler.Backend()
	r := Result{Case: name + c.remark, Device: backend.Device, Backend: backend.Kernels, Threads: backend.Threads, Bins: c.bins, Batch: backend.Batch}
	_, err = s.add(r, floors.upload.Warm*float64(info.Type.Size())/2, func(*Result) (*timeline.Timeline, error) {
		summary, err := filler.Fill(s.ctx, src)
		if err != nil {
			return nil, err
		}
		return summary.Timeline, nil
	})
	if err != nil || !readOut {
		return err
	}

	// A read-out is one "frame", so its times are those of the whole histogram.
	r.Batch, r.BytesPerFrame = 0, float64(4*info.Shape.Pixels()*c.bins)
	floor := floors.download.Warm * r.BytesPerFrame / max(1, floors.download.BytesPerFrame)
	measure := func(name string, read func() error) error {
		r.Case = name
		_, err := s.add(r, floor, func(*Result) (*timeline.Timeline, error) { runtime.GC(); return timed(1, read) })
		return err
	}
	if backend.Device != compute.CPU { // on the CPU, there is nothing to do in place
		if err := measure("read out in place", func() error { _, err := filler.ReadOut(func([]uint32) error { return nil }); return err }); err != nil {
			return err
		}
	}
	return measure("read out to new memory", func() error { _, err := filler.Histogram(); return err })
}
