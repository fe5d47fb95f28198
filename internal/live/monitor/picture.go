package monitor

import (
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
)

const (
	longestSide = 1024 // of a picture; larger frames are binned
	rangeSample = 1 << 13
	noShade     = 255
)

// picture has a byte for each pixel: a shade from Lo to Hi, or noShade.
type picture struct {
	frame.Shape
	Lo     float32 `json:"lo"`
	Hi     float32 `json:"hi"`
	Shades []byte  `json:"shades"`
}

func finite(value float32) bool { return math.Abs(float64(value)) <= math.MaxFloat32 }

// draw spreads the shades from the 0.5th to the 99.8th percentile, so that a hot
// pixel does not darken the rest.
func draw(values []float32, shape frame.Shape) picture {
	values, shape = binned(values, shape)
	p := picture{Shape: shape, Shades: make([]byte, len(values))}
	var sample []float32
	for i := 0; i < len(values); i += len(values)/rangeSample | 1 {
		if finite(values[i]) {
			sample = append(sample, values[i])
		}
	}
	slices.Sort(sample)
	if len(sample) > 0 {
		p.Lo, p.Hi = sample[len(sample)/200], sample[len(sample)-1-len(sample)/500]
	}
	if p.Hi == p.Lo {
		p.Hi++
	}
	for i, value := range values {
		p.Shades[i] = noShade
		if finite(value) {
			p.Shades[i] = byte(min(max(value-p.Lo, 0)/(p.Hi-p.Lo), 1) * (noShade - 1))
		}
	}
	return p
}

func binned(values []float32, shape frame.Shape) ([]float32, frame.Shape) {
	side := (max(shape.Rows, shape.Cols) + longestSide - 1) / longestSide
	if side == 1 {
		return values, shape
	}
	small := frame.Shape{Rows: (shape.Rows + side - 1) / side, Cols: (shape.Cols + side - 1) / side}
	means, counts := make([]float32, small.Pixels()), make([]float32, small.Pixels())
	for i, value := range values {
		if finite(value) {
			bin := i/shape.Cols/side*small.Cols + i%shape.Cols/side
			means[bin], counts[bin] = means[bin]+value, counts[bin]+1
		}
	}
	for i, count := range counts {
		means[i] /= count
	}
	return means, small
}

// A spectrum has fine bins over all that a detector gives, so that its range
// can be chosen when it is drawn.
const (
	fineBins = 1 << 17
	zeroBin  = fineBins / 4
	mostBars = 300
)

type spectrum struct {
	perUnit float64 // fine bins
	counts  []int64
	total   int64
}

func newSpectrum(unit string) spectrum {
	s := spectrum{perUnit: 1, counts: make([]int64, fineBins)}
	if unit == "keV" {
		s.perUnit = 32
	}
	return s
}

func (s *spectrum) add(value float64) {
	if bin := value*s.perUnit + zeroBin; bin >= 0 && bin < fineBins {
		s.counts[int(bin)]++
		s.total++
	}
}

type bars struct {
	Lo     float64 `json:"lo"`
	Width  float64 `json:"width"`
	Counts []int64 `json:"counts"`
}

// bars leaves out one count in 10,000 at either end, and adds a margin.
func (s *spectrum) bars() bars {
	if s.total == 0 {
		return bars{Counts: []int64{}}
	}
	first, last := 0, fineBins-1
	for passed := s.counts[first]; passed <= s.total/10000; passed += s.counts[first] {
		first++
	}
	for passed := s.counts[last]; passed <= s.total/10000; passed += s.counts[last] {
		last--
	}
	margin := (last-first)/20 + 1
	first, last = max(0, first-margin), min(fineBins-1, last+margin)
	// Bars of 2ⁿ bins keep their edges while the range creeps.
	width := 1 << int(math.Ceil(math.Log2(max(1, float64(last-first+1)/mostBars))))
	first -= first % width
	b := bars{float64(first-zeroBin) / s.perUnit, float64(width) / s.perUnit, make([]int64, (last-first)/width+1)}
	for i, count := range s.counts[first:][:len(b.Counts)*width] {
		b.Counts[i/width] += count
	}
	return b
}
