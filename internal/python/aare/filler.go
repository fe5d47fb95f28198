package aare

import (
	"context"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/python"
)

// filler is a histogram, and the array in which Python queues frames for it, round and round.
type filler struct {
	*hist.Filler
	queue   frame.Source
	counted int
}

// catchUp counts what is left of the first so many queued frames, which do not pass the array's end.
// It cannot be cancelled and may be repeated, so Ctrl-C neither loses a frame nor counts one twice.
func (f *filler) catchUp(c *python.Call, queued int) error {
	if queued == f.counted {
		return nil
	}
	first := f.counted % f.queue.Info().Frames
	left, err := frame.Slice(f.queue, first, first+queued-f.counted)
	if err != nil {
		return err
	}
	f.counted = queued
	_, err = f.Fill(context.WithoutCancel(c), left)
	return err
}

// These operations keep a histogram that Python fills a part at a time.
func init() {
	python.Register("filler", func(_ *python.Call, args struct {
		Queue python.Frames
		hist.Axis
		Pedestal python.Pedestal
		Gate     float64
		Threads  int
	}) (any, error) {
		o := hist.Options{Axis: args.Axis, Pedestal: args.Pedestal.Pedestal, Gate: &args.Gate, Compute: compute.Options{Device: compute.CPU, Threads: args.Threads}}
		if err := python.CheckBuffers(args.Queue.Info(), 0); err != nil {
			return nil, err
		}
		counts, err := hist.NewFiller(args.Queue.Source, o)
		return python.Hold(&filler{Filler: counts, queue: args.Queue.Source}), err
	})
	python.Register("fill queued", func(c *python.Call, args struct {
		Filler python.Held[*filler]
		Queued int
	}) (any, error) {
		return nil, args.Filler.Value.catchUp(c, args.Queued)
	})
	python.Register("fill", func(c *python.Call, args struct {
		Filler python.Held[*filler]
		Frames python.Frames
	}) (any, error) {
		summary, err := args.Filler.Value.Fill(c, args.Frames.Source)
		if err != nil {
			return nil, err
		}
		c.Warn(summary.Warnings...)
		return nil, nil
	})
	python.Register("filler counts", func(c *python.Call, args struct {
		Filler python.Held[*filler]
		Bytes  int
	}) (any, error) {
		counts := c.NewBlock("the histogram")
		_, err := args.Filler.Value.ReadOut(func(piece []uint32) error { return counts.Add(c, unsafeslice.Bytes(piece), args.Bytes) })
		return counts, err
	})
}
