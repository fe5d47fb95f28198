package finder

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/sluice-xray/sluice/frame"
)

// scene is a rule, a pedestal and some frames.
type scene struct {
	rule   Rule
	start  State
	pixels []uint16
	floats []float32 // in place of the pixels, if the rule has a Step
}

func (s scene) frames() int { return len(s.pixels) / s.rule.Shape.Pixels() }

func (s scene) String() string {
	return fmt.Sprintf("%d frames, fixed %t, %+v", s.frames(), s.start.Gate != nil, s.rule)
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomScene mixes every feature of the rule with every kind of trouble.
func randomScene(r *rand.Rand, shape frame.Shape, frames int) scene {
	s := scene{rule: Rule{Shape: shape, Size: pick(r, 3, 5, 7, 9), Float: r.IntN(2) == 0, Sigma: pick(r, 5, 5, 3.5, 1),
		Samples: pick(r, 2, 10, 1000), Largest: pick[uint16](r, 0xFFFE, 0x3FFF), Period: pick(r, 128, 5, 1, 3, 7), Recover: shape.Pixels()%3 != 0}}
	if r.IntN(3) == 0 {
		s.rule.Group = pick(r, shape, frame.Shape{Rows: 1, Cols: shape.Cols}, frame.Shape{Rows: shape.Rows, Cols: 1},
			frame.Shape{Rows: 1 + r.IntN(shape.Rows), Cols: 1 + r.IntN(shape.Cols)})
	}
	// Without noise, offsets of a half give ties for the maximum and in rounding.
	noise := pick(r, 17.5, 17.5, 2, 0)
	masked, absent, photons := pick(r, 0, 0.02, 0.6), pick(r, 0, 0.01), pick(r, 0, 0.015, 0.015, 0.3)
	drift, fixed := pick(r, 0, 0.7, -3), r.IntN(2) == 0
	for range shape.Pixels() {
		base, offset := float32(4000+r.IntN(1200)), r.Float32()-0.5
		if noise == 0 {
			offset = pick[float32](r, 0, 0.5, -0.5)
		}
		if r.Float64() < masked {
			base = float32(math.NaN())
		}
		variance := max(float32(noise*noise*(0.5+r.Float64())), 1.0/12)
		s.start.Base, s.start.Offset, s.start.Variance = append(s.start.Base, base), append(s.start.Offset, offset), append(s.start.Variance, variance)
		if fixed {
			s.start.Gate = append(s.start.Gate, 1.1*variance)
		}
	}

	s.pixels = make([]uint16, frames*shape.Pixels())
	for f := range frames {
		pixels := s.pixels[f*shape.Pixels():][:shape.Pixels()]
		shift := drift*float64(f) + pick(r, 0.0, 0, 0, 0, 0, 0, 0, 40, 200, -200, 9000)
		for i := range pixels {
			value := 4000.0
			if base := float64(s.start.Base[i]); !math.IsNaN(base) {
				value = base + shift + noise*r.NormFloat64()
			}
			if r.Float64() < photons {
				value += pick(r, 1180, 1180, 1200*r.Float64(), 6*noise, -600)
			}
			pixels[i] = uint16(value)
			if r.Float64() < absent {
				pixels[i] = pick[uint16](r, frame.Absent, 0xFFFE, 0x4000, 0x3FFF, 0)
			}
		}
		if r.IntN(8) == 0 {
			first := r.IntN(len(pixels))
			for i := range r.IntN(len(pixels) - first + 1) {
				pixels[first+i] = frame.Absent
			}
		}
	}
	if s.rule.Group.Rows == 0 && r.IntN(3) == 0 {
		s.calibrate(r)
	}
	return s
}

// calibrate turns the scene into float frames.
func (s *scene) calibrate(r *rand.Rand) {
	step := pick[float32](r, 1, 1.0/41)
	s.rule.Step, s.rule.Float = float64(step), true
	for i := range s.start.Base {
		s.start.Base[i], s.start.Offset[i], s.start.Variance[i] = (s.start.Base[i]-4000)*step, s.start.Offset[i]*step, s.start.Variance[i]*step*step
	}
	for _, raw := range s.pixels {
		value := (float32(raw) - 4000) * step
		if raw == frame.Absent {
			value = float32(pick(r, math.NaN(), math.Inf(1), math.Inf(-1), -2e12, 1e12, math.Copysign(0, -1)))
		}
		s.floats = append(s.floats, value)
	}
}

// flatScene makes every pixel of every frame a cluster.
func flatScene(shape frame.Shape, size, frames int) scene {
	s := scene{rule: Rule{Shape: shape, Size: size, Sigma: 5, Samples: 1000, Largest: 0xFFFE, Period: 2}}
	for range shape.Pixels() {
		s.start.Base, s.start.Offset, s.start.Variance = append(s.start.Base, 100), append(s.start.Offset, 0), append(s.start.Variance, 1)
	}
	for i := range frames * shape.Pixels() {
		s.pixels = append(s.pixels, uint16(200+i/shape.Pixels()))
	}
	return s
}

// borderlineScene is one frame in which each window's sum is exactly at its
// threshold, which so many quiet pixels do not pass, or one rounding above it.
func borderlineScene(r *rand.Rand, shape frame.Shape, size int) (s scene, quiet int) {
	s = flatScene(shape, size, 1)
	s.rule.Sigma = 1
	v := make([]float32, shape.Pixels())
	for i := range v {
		s.pixels[i], s.start.Offset[i] = uint16(200+r.IntN(20)), r.Float32()
		v[i] = float32(s.pixels[i]) - s.start.Base[i] - s.start.Offset[i]
	}
	for i := range v {
		_, sum := windowAt(s.rule, v, i%shape.Cols, i/shape.Cols)
		level := float32(sum * s.rule.factors()[inverseSize])
		gate := float32(level * level)
		if r.IntN(2) == 0 {
			gate = math.Nextafter32(gate, 0)
		} else {
			quiet++
		}
		s.start.Gate = append(s.start.Gate, gate)
	}
	return s, quiet
}
