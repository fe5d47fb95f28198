package cube

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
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
	c.allowForAbsent = func(pixel int, curve *fit.Curve) {
		y := curve.Y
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
	return c, c.followScan(info, all.Meta)
}

// followScan gives each frame the value of its step, if the run records a scan.
func (c *Cube) followScan(info frame.Info, frames []frame.Meta) error {
	run := group.Run{Name: info.Name, Inputs: info.AllInputs(), Frames: len(frames),
		ReadMeta: func(first int, into []frame.Meta) error { copy(into, frames[first:]); return nil }}
	sorter, err := group.NewSorter(group.Rule{Kind: group.Step}, run)
	if err != nil {
		return nil // frames without a scan are numbered, with a warning
	}
	indices := make([]int, len(frames))
	if err := sorter.Sort(0, frames, indices); err != nil {
		return err
	}
	steps, order := sorter.List()
	if steps.LeftOut() > 0 {
		c.Warnings = append(c.Warnings, fmt.Errorf("%s: its scan has %s, which its frames %d to %d do not fit",
			info.Name, words.Count(run.Inputs[0].Scan.Steps, "step"), frames[0].Number, frames[len(frames)-1].Number))
		return nil
	}
	values := make([]float64, len(order))
	for i, index := range order {
		values[index] = steps.Groups[i].Value[0].Float()
	}
	for _, index := range indices {
		c.X = append(c.X, values[index])
	}
	warnings, err := sorter.Outcome(frame.Losses{})
	c.Warnings = append(slices.Clip(c.Warnings), warnings...)
	return err
}
