package eta

import (
	"context"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/finder"
	"github.com/sluice-xray/sluice/internal/kernel/resolve"
	"github.com/sluice-xray/sluice/internal/pileup"
)

// expose gives a focus its frames.
func (e exposure) expose(ctx context.Context, focus *pileup.Focus, scales []float32) (err error) {
	if e.values != nil {
		focus.Frames, err = e.values(ctx, focus.Pixels)
	} else {
		focus.Frames, err = valuesInWindows(e.clusters, focus)
		focus.HasGaps = true
	}
	focus.Frames = slices.DeleteFunc(focus.Frames, func(values []float32) bool {
		for i, value := range values {
			if isUnknown(value) {
				values[i] = 0
			} else if scales != nil {
				values[i] *= scales[focus.Pixels[i]]
			}
			if value == cluster.Saturated || !(abs(values[i]) < largestEnergy) {
				focus.Saturated++
				return true
			}
		}
		return false
	})
	return err
}

// valuesInWindows leaves the pixels that are in no window at 0.
func valuesInWindows(src cluster.Source, focus *pileup.Focus) (frames [][]float32, err error) {
	var scratch cluster.Batch
	var cells []float32
	size := src.Layout().Size
	for position := range src.Len() {
		f, err := src.ReadFrame(position, &scratch)
		if err != nil {
			return nil, err
		}
		values := make([]float32, len(focus.Pixels))
		for i := range f.Len() {
			c := f.At(i)
			cells = appendCells(cells[:0], c)
			for cell, value := range cells {
				if k, held := focus.Index(c.X()-size/2+cell%size, c.Y()-size/2+cell/size); held {
					values[k] = value
				}
			}
		}
		frames = append(frames, values)
	}
	return frames, nil
}

// valueTap keeps some pixels of each frame, as the finder has corrected them. It serves only on the CPU.
type valueTap struct {
	*resolve.Run
	cluster.Sink
	pixels []int
	cols   int
	slots  [][][]float32
	frames [][]float32
}

// OnCPU implements finder.Tap.
func (t *valueTap) OnCPU(host *offload.Host, _ bool) func(int, *pipeline.Slot, int, finder.Frame) {
	for range host.Depth {
		t.slots = append(t.slots, make([][]float32, host.Batch))
	}
	return func(_ int, batch *pipeline.Slot, i int, f finder.Frame) {
		values := make([]float32, len(t.pixels))
		for k, pixel := range t.pixels {
			values[k] = f.Values[pixel/t.cols*f.Stride+pixel%t.cols]
		}
		t.slots[batch.Index][i] = values
	}
}

// Deliver implements finder.Tap.
func (t *valueTap) Deliver(batch *pipeline.Slot) error {
	t.frames = append(t.frames, t.slots[batch.Index][:len(batch.Frames.Meta)]...)
	return nil
}
