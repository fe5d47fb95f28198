package shim

import (
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/unsafeslice"
)

// These operations keep a histogram that Python fills a part at a time.
func init() {
	register("filler", func(c *call, args struct {
		Like frames
		hist.Axis
		Pedestal pedestalValue
		Gate     float64
		Threads  int
	}) (any, error) {
		o := hist.Options{Axis: args.Axis, Pedestal: args.Pedestal.Pedestal, Gate: args.Gate}
		var err error
		if o.Compute, err = (running{Device: compute.CPU, Threads: args.Threads}).over(c, "", args.Like.Info()); err != nil {
			return nil, err
		}
		o.Compute.Progress = nil
		filler, err := hist.NewFiller(args.Like.Source, o)
		return hold(filler), err
	})
	register("fill", func(c *call, args struct {
		Filler held[*hist.Filler]
		Frames frames
	}) (any, error) {
		if _, err := args.Filler.value.Fill(c, args.Frames.Source); err != nil {
			return nil, err
		}
		c.warn(args.Filler.value.Warnings()...)
		return nil, nil
	})
	register("filler counts", func(c *call, args struct {
		Filler held[*hist.Filler]
		Bytes  int
	}) (any, error) {
		counts := c.newBlock("the histogram")
		_, err := args.Filler.value.ReadOut(func(piece []uint32) error { return counts.add(c, unsafeslice.Bytes(piece), args.Bytes) })
		return counts, err
	})
}
