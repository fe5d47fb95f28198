package python

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/job/inputs"
)

func init() {
	register("kind", func(_ *call, args struct{ Path string }) (any, error) { return format.KindOf(args.Path) })
	register("histogram", countFrames)
	register("cluster histogram", countClusters)
	register("describe histogram", func(_ *call, args struct{ Path string }) (any, error) { return format.DescribeHistogram(args.Path) })
	register("save histogram", func(_ *call, args struct {
		Histogram histogram
		Path      string
		Force     bool
	}) (any, error) {
		h := args.Histogram
		file, err := format.CreateHistogram(args.Path, h.Shape, h.Bins, format.CreateOptions{Force: args.Force})
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if err := cmp.Or(h.Axis.Check(), file.Write(h.Counts.values)); err != nil {
			return nil, err
		}
		return nil, file.Commit(h.Description, nil)
	})
}

// histogram is a sluice.Histogram.
type histogram struct {
	hist.Description
	Counts array[uint32]
}

func (h histogram) shared() (*hist.Histogram, error) {
	return &hist.Histogram{Description: h.Description, Counts: h.Counts.values}, cmp.Or(h.Axis.Check(), h.Shape.Check())
}

// binning is an axis whose range may be left to a guess.
type binning struct {
	Bins  int
	Range *[2]float64
}

func (b binning) axis() (hist.Axis, error) {
	ends := cmp.Or(b.Range, &[2]float64{0, 1})
	axis := hist.Axis{Bins: b.Bins, Lo: ends[0], Hi: ends[1]}
	return axis, axis.Check()
}

func counted(c *call, d hist.Description, counts *block) object {
	if d.InRange == 0 {
		c.warn(fmt.Errorf("the histogram is empty: of %s, none lies in %v:%v", words.Count(d.Below+d.Above, "value"), d.Lo, d.Hi))
	}
	return object{"description": d, "counts": counts}
}

func countFrames(c *call, args struct {
	Frames frames
	binning
	darks
	running
	Gate float64
}) (_ any, err error) {
	src, o := args.Frames.Source, hist.Options{Gate: &args.Gate}
	if args.Gate < 0 {
		return nil, fmt.Errorf("the gate cannot be %v", args.Gate)
	}
	if o.Axis, err = args.axis(); err != nil {
		return nil, err
	}
	if err := hostmem.CheckHistogram(src.Info().Shape.Rows, src.Info().Shape.Cols, o.Axis.Bins); err != nil {
		return nil, err
	}
	if o.Pedestal, err = args.pedestal(c, args.running); err != nil {
		return nil, err
	} else if o.Pedestal == nil {
		o.Mask = args.Mask.Mask
	}
	if o.Compute, err = args.over(c, "counting", src.Info()); err == nil && args.Range == nil {
		o.Axis, err = hist.GuessAxis(src, o)
	}
	if err != nil {
		return nil, err
	}
	filler, err := hist.NewFiller(src, o)
	if err != nil {
		return nil, err
	}
	defer filler.Close()
	summary, err := filler.Fill(c, src)
	if err != nil {
		return nil, err
	}
	c.warn(summary.Warnings...)
	counts := c.newBlock("the histogram")
	d, err := filler.ReadOut(func(piece []uint32) error {
		return counts.add(c, unsafeslice.Bytes(piece), 4*o.Axis.Bins*src.Info().Shape.Pixels())
	})
	return counted(c, d, counts), err
}

func countClusters(c *call, args struct {
	Clusters []clusterInput
	binning
	Shape  frame.Shape
	Mask   mask
	Sensor bool
}) (any, error) {
	s := sensor{shape: args.Shape}
	axis, axisErr := args.axis()
	sources, err := c.openClusters(&s, args.Clusters...)
	if err := cmp.Or(axisErr, err, s.agree(args.Mask.Name, args.Mask.Shape)); err != nil {
		return nil, err
	}
	c.warn(inputs.MaskWarnings(args.Mask.Mask)...)
	if args.Sensor {
		s.shape = frame.Shape{Rows: 1, Cols: 1}
	} else if s.shape == (frame.Shape{}) {
		return nil, errors.New("these clusters do not say the shape of their frames; give `shape`")
	}
	if args.Range == nil {
		if axis, err = hist.GuessClusterAxis(sources[0], args.Bins); err != nil {
			return nil, err
		}
	}
	h, err := hist.New(s.shape, axis, hist.Sums)
	for i := 0; err == nil && i < len(sources); i++ {
		err = c.inOrder("counting", sources[i]).writeTo(hist.ClusterSums{Histogram: h, Mask: args.Mask.Mask})
	}
	if err != nil {
		return nil, err
	}
	counts := c.newBlock("the histogram")
	return counted(c, h.Description, counts), counts.add(c, unsafeslice.Bytes(h.Counts), 0)
}
