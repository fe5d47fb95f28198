package cube

import (
	"context"
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/npy"
)

// ReadScan reads frames as the points of each pixel's curve. X is the scan that
// the run records, if that fits its frames.
func ReadScan(ctx context.Context, src frame.Source) (*Cube, error) {
	info := src.Info()
	if info.Frames == 0 {
		return nil, fmt.Errorf("%s holds no frames", info.Name)
	}
	if err := hostmem.Check(info.Name, info.Frames*info.FrameBytes()); err != nil {
		return nil, err
	}
	all := frame.NewBatch(info, info.Frames)
	for i := range info.Frames {
		if ctx.Err() != nil {
			return nil, fmt.Errorf("stopped reading %s: %w", info.Name, context.Cause(ctx))
		}
		if err := src.Read(i, all.Slice(i, i+1)); err != nil {
			return nil, err
		}
	}
	stack := npy.Array{Shape: []int{info.Frames, info.Shape.Rows, info.Shape.Cols}, Type: info.Type, Data: all.Pixels}
	c := &Cube{Name: info.Name, Shape: stack.Shape[1:], Warnings: info.Warnings, values: values{stack, info.Frames, 1, info.Shape.Pixels()}}
	c.absences = func(pixel int, y []float64) {
		for i := range y {
			absent := info.Type == frame.Uint16 && y[i] > float64(info.Detector.LargestValue())
			for _, lost := range all.Meta[i].Lost {
				absent = absent || lost.Start <= pixel && pixel < lost.End
			}
			if absent {
				y[i] = math.NaN()
			}
		}
	}
	c.followScan(info, all.Meta)
	return c, nil
}

// followScan goes by the frames' numbers, so that a missing frame shifts no other.
func (c *Cube) followScan(info frame.Info, frames []frame.Meta) {
	scan, _ := info.Details["scan"].(map[string]any)
	start, _ := scan["start"].(int)
	stop, _ := scan["stop"].(int)
	step, _ := scan["step"].(int)
	if step == 0 {
		return
	}
	steps, x := (stop-start)/step+1, make([]float64, len(frames))
	for i, meta := range frames {
		at := meta.Number - frames[0].Number
		if steps < 1 || at >= uint64(steps) {
			c.Warnings = append(c.Warnings, fmt.Errorf("%s: its scan has %s, which its frames %d to %d do not fit",
				info.Name, words.Count(steps, "step"), frames[0].Number, frames[len(frames)-1].Number))
			return
		}
		x[i] = float64(start + int(at)*step)
	}
	c.X = x
	if len(frames) < steps {
		c.Warnings = append(c.Warnings, fmt.Errorf("%s holds %d of its scan's %s; its first frame is taken as the first step",
			info.Name, len(frames), words.Count(steps, "step")))
	}
}
