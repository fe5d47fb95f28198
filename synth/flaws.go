package synth

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/sluice-xray/sluice/frame"
)

// Hot pixels flicker: they fire without a photon, and share no charge.
type Hot struct {
	Pixels int
	Share  float64 // of the frames in which each fires; 0.2 by default
	Signal float64 // 600 by default
	Late   bool    // they are sound in the darks
	From   int     // the position of the first data frame in which they may fire
}

// Noisy pixels have more noise than the others, in the darks too.
type Noisy struct {
	Pixels int
	Factor float64 // on Noise; 5 by default
}

// BadPixels returns the hot and the noisy pixels, each as y*Cols+x. Seed chooses them.
func (r Run) BadPixels() (hot, noisy []int) {
	if r.Hot.Pixels <= 0 && r.Noisy.Pixels <= 0 {
		return nil, nil
	}
	var generator rand.PCG
	r.seed(&generator, pedestalStream, badPixelMap)
	// They come from opposite ends, so that the number of one kind does not move the other.
	order := rand.New(&generator).Perm(r.Shape.Pixels())
	within := func(count int) int { return min(max(count, 0), len(order)) }
	return order[:within(r.Hot.Pixels):within(r.Hot.Pixels)], order[len(order)-within(r.Noisy.Pixels):]
}

// wanderingGroup returns the shape of the blocks that share a common mode.
func (r *Run) wanderingGroup() (frame.Shape, error) {
	switch r.CommonMode {
	case "", "frame":
		return r.Shape, nil
	case "row":
		return frame.Shape{Rows: 1, Cols: r.Shape.Cols}, nil
	case "column":
		return frame.Shape{Rows: r.Shape.Rows, Cols: 1}, nil
	}
	block, err := frame.ParseShape(r.CommonMode)
	if err != nil {
		return block, fmt.Errorf("the common mode is of a row, a column, the frame or a block of ROWSxCOLS, not %q", r.CommonMode)
	}
	if r.Shape.Rows%block.Rows != 0 || r.Shape.Cols%block.Cols != 0 {
		return block, fmt.Errorf("the common mode's blocks of %v do not tile a frame of %v", block, r.Shape)
	}
	return block, nil
}

func (r *Run) fullADC() int { return min(1<<cmp.Or(r.ADCBits, 16)-1, frame.Absent-1) }

// shiftAt returns how far the pedestal of all pixels has moved since the darks.
func (s *source) shiftAt(position int) float64 {
	if s.streams == darkStreams {
		return 0
	}
	shift := s.Drift*float64(position) + s.Offset
	for _, step := range s.Steps {
		if position >= step.Position {
			shift += step.Height
		}
	}
	return shift
}

// addFlaws adds those that differ from pixel to pixel.
func (s *source) addFlaws(c *canvas, position int) {
	for i, rate := range s.extraDrift {
		c.charge[i] += float32(rate * float32(position))
	}
	s.seed(&c.generator, s.streams.flaws, position)
	if s.group != s.Shape {
		s.addCommonMode(c)
	}
	factor := cmp.Or(s.Noisy.Factor, 5)
	for _, i := range s.noisy {
		c.charge[i] += float32(s.Noise * math.Sqrt(factor*factor-1) * c.random.NormFloat64())
	}
	if s.streams == darkStreams && s.Hot.Late || s.streams == dataStreams && position < s.Hot.From {
		return
	}
	for _, i := range s.hot {
		if uniform(&c.generator) < cmp.Or(s.Hot.Share, 0.2) {
			c.charge[i] += float32(cmp.Or(s.Hot.Signal, 600))
		}
	}
}

func (s *source) addCommonMode(c *canvas) {
	for top := 0; top < s.Shape.Rows; top += s.group.Rows {
		for left := 0; left < s.Shape.Cols; left += s.group.Cols {
			shift := float32(s.Wander * c.random.NormFloat64())
			for y := top; y < top+s.group.Rows; y++ {
				row := c.charge[y*s.Shape.Cols+left:][:s.group.Cols]
				for x := range row {
					row[x] += shift
				}
			}
		}
	}
}
