package python

import (
	"context"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// filler is a histogram, and the array in which Python queues frames for it, round and round.
type filler struct {
	*hist.Filler
	queue   frame.Source
	counted int
}

// catchUp counts what is left of the first so many queued frames, which do not pass the array's end.
// It cannot be cancelled and may be repeated, so Ctrl-C neither loses a frame nor counts one twice.
func (f *filler) catchUp(c *call, queued int) error {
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
	register("filler", func(c *call, args struct {
		Queue frames
		hist.Axis
		Pedestal pedestalValue
		Gate     float64
		Threads  int
	}) (any, error) {
		o := hist.Options{Axis: args.Axis, Pedestal: args.Pedestal.Pedestal, Gate: &args.Gate}
		var err error
		if o.Compute, err = (running{Device: compute.CPU, Threads: args.Threads}).over(c, "", args.Queue.Info()); err != nil {
			return nil, err
		}
		o.Compute.Progress = nil
		counts, err := hist.NewFiller(args.Queue.Source, o)
		return hold(&filler{Filler: counts, queue: args.Queue.Source}), err
	})
	register("fill queued", func(c *call, args struct {
		Filler held[*filler]
		Queued int
	}) (any, error) {
		return nil, args.Filler.value.catchUp(c, args.Queued)
	})
	register("fill", func(c *call, args struct {
		Filler held[*filler]
		Frames frames
	}) (any, error) {
		summary, err := args.Filler.value.Fill(c, args.Frames.Source)
		if err != nil {
			return nil, err
		}
		c.warn(summary.Warnings...)
		return nil, nil
	})
	register("filler counts", func(c *call, args struct {
		Filler held[*filler]
		Bytes  int
	}) (any, error) {
		counts := c.newBlock("the histogram")
		_, err := args.Filler.value.ReadOut(func(piece []uint32) error { return counts.add(c, unsafeslice.Bytes(piece), args.Bytes) })
		return counts, err
	})
}
