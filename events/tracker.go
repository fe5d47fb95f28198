package events

import (
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
	"github.com/sluice-xray/sluice/internal/kernel/finder"
	"github.com/sluice-xray/sluice/pedestal"
)

const (
	// quietSigma bounds the values that update the pedestal. It is not the seed
	// threshold, or a high one would let photons into the pedestal.
	quietSigma = 5
	// adriftFrames in a row beyond quietSigma are not explained by events.
	adriftFrames = 64
)

// tracker picks candidates from frames, and follows their pedestal. Its
// float64 conversions keep the compiler from fusing a product with a sum.
type tracker[T uint16 | float32] struct {
	thresholds
	shape                 frame.Shape
	lowest, largest       T // of the values that are present
	weight, leastVariance float64
	team                  *parallel.Team
	common                *commonmode.Estimator // or nil
	noShift               []float32

	mean, variance []float64 // the mean is NaN where masked
	gate           []float64 // the variance that sets thresholds
	// near marks the pixels above quietSigma and those beside them in their row,
	// with a border of one. Frames take turns with the two planes, so that a
	// member may start the next frame while another still reads this one's.
	near    [2][]uint8
	streaks []streak

	// A value whose square is below both plainFactor·gate and plainSquare passes no limit.
	plainFactor, plainSquare float64
}

// streak counts a pixel's frames in a row beyond quietSigma.
type streak struct {
	end    uint32 // the position after the last of them
	frames uint8
	adrift bool
}

func newTracker[T uint16 | float32](shape frame.Shape, lowest, largest T, start *pedestal.Pedestal, o Options, members *parallel.Team) *tracker[T] {
	least := finder.LeastVariance(start.Step)
	variances := func(noise []float64) []float64 {
		plane := make([]float64, len(noise))
		for i, sigma := range noise {
			plane[i] = max(sigma*sigma, least)
		}
		return plane
	}
	t := &tracker[T]{thresholds: thresholdsOf(o), shape: shape, lowest: lowest, largest: largest, leastVariance: least, weight: 1 / float64(start.Samples),
		team: members, noShift: make([]float32, shape.Cols), mean: slices.Clone(start.Mean), variance: variances(start.Noise),
		streaks: make([]streak, shape.Pixels()), plainFactor: quietSigma * quietSigma, plainSquare: math.Inf(1)}
	t.gate = t.variance
	if o.Threshold == cluster.Fixed {
		t.gate = variances(start.WarmNoise)
	}
	for i, bad := range o.Mask.Bad {
		if bad {
			t.mean[i] = math.NaN()
		}
	}
	for i := range t.near {
		t.near[i] = make([]uint8, (shape.Rows+2)*(shape.Cols+2))
	}
	for _, limit := range []Level{t.seed, t.neighbour} {
		// The margin leaves values within rounding of a threshold to the exact test.
		if square := 0.999 * limit.level * limit.level; limit.relative {
			t.plainFactor = min(t.plainFactor, square)
		} else {
			t.plainSquare = min(t.plainSquare, square)
		}
	}
	// The pedestal's Check has accepted the setting.
	if group, _ := commonmode.Group(start.CommonMode, shape); start.CommonMode != "" {
		t.common = commonmode.NewEstimator(shape, group, members, o.Compute.Plain)
	}
	return t
}

func (t *tracker[T]) masked() int { return (&pedestal.Pedestal{Mean: t.mean}).Masked() }

func (t *tracker[T]) pick(member, position int, pixels []byte, meta *frame.Meta, into *picked) {
	raw := unsafeslice.As[T](pixels)
	if t.common != nil {
		t.common.MeasureRaw(member, unsafeslice.As[uint16](pixels), uint16(t.largest), t.mean)
	}
	top, bottom := t.team.Share(member, t.shape.Rows)
	for y := top; y < bottom; y++ {
		t.pickRow(position, y, raw, meta.Number, into)
	}
	t.team.Meet(member)
	for y := top; y < bottom; y++ {
		t.updateRow(position, y, raw)
	}
}

func (t *tracker[T]) shift(y int) []float32 {
	if t.common == nil {
		return t.noShift
	}
	return t.common.Shift(y)
}

// nearRow returns row y of a frame's marks, from column -1 on.
func (t *tracker[T]) nearRow(position, y int) []uint8 {
	return t.near[position%2][(y+1)*(t.shape.Cols+2):][:t.shape.Cols+2]
}

func (t *tracker[T]) pickRow(position, y int, raw []T, number uint64, into *picked) {
	first, n := y*t.shape.Cols, t.shape.Cols
	raw, mean, gate, shift, near := raw[first:][:n], t.mean[first:][:n], t.gate[first:][:n], t.shift(y)[:n], t.nearRow(position, y)
	clear(near)
	lowest, largest, plainFactor, plainSquare := t.lowest, t.largest, t.plainFactor, t.plainSquare
	for x, r := range raw {
		v := float64(r) - mean[x] - float64(shift[x])
		present := r >= lowest && r <= largest
		if present && v*v < plainFactor*gate[x] && v*v < plainSquare || math.IsNaN(mean[x]) {
			continue
		}
		if !present {
			if r > largest && r < frame.Absent {
				into.switched++
			} else {
				into.absent++
			}
			continue
		}
		into.consider(t.thresholds, first+x, v, math.Sqrt(gate[x]))
		if v*v <= quietSigma*quietSigma*gate[x] {
			continue
		}
		if v > 0 {
			near[x], near[x+1], near[x+2] = 1, 1, 1
		}
		if t.streaks[first+x].extend(position) {
			into.countAdrift(1, number)
		}
	}
}

// extend adds a frame, and reports whether the pixel is adrift for the first time.
func (s *streak) extend(position int) bool {
	if s.end != uint32(position) {
		s.frames = 0
	}
	s.end, s.frames = uint32(position+1), s.frames+1
	first := s.frames == adriftFrames && !s.adrift
	s.adrift = s.adrift || first
	return first
}

func (t *tracker[T]) updateRow(position, y int, raw []T) {
	first, n := y*t.shape.Cols, t.shape.Cols
	raw, mean, variance, gate, shift := raw[first:][:n], t.mean[first:][:n], t.variance[first:][:n], t.gate[first:][:n], t.shift(y)[:n]
	above, beside, below := t.nearRow(position, y-1)[1:][:n], t.nearRow(position, y)[1:][:n], t.nearRow(position, y+1)[1:][:n]
	lowest, largest, weight, least := t.lowest, t.largest, t.weight, t.leastVariance
	for x, r := range raw {
		v := float64(r) - mean[x] - float64(shift[x])
		if above[x]|beside[x]|below[x] == 0 && r >= lowest && r <= largest && v*v <= quietSigma*quietSigma*gate[x] {
			step := float64(weight * v)
			mean[x] += step
			variance[x] = (1 - weight) * (variance[x] + float64(step*v))
			if variance[x] < least {
				variance[x] = least
			}
		}
	}
}
