package sum

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func offsetsOf(frames int, adu func(frame int) float64) (offsets []offset) {
	for i := range frames {
		offsets = append(offsets, offset{adu(i), true})
	}
	return offsets
}

func TestACommonModeHasNoPulses(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		frames, size, level := 10+random.IntN(3*blockFrames), math.Exp(6*random.Float64()-2), 0.0
		kind, period := random.IntN(3), 5+60*random.Float64()
		offsets := offsetsOf(frames, func(i int) float64 {
			level += size * random.NormFloat64() / 4
			return 0.3*random.NormFloat64() + []float64{size * random.NormFloat64(), level, size * math.Sin(2*math.Pi*float64(i)/period)}[kind]
		})
		if rise := slices.Max(pulses(offsets)); rise > 0 {
			t.Errorf("%d frames of the kind %d, of size %.1f and period %.1f, have a pulse of %.1f ADU", frames, kind, size, period, rise)
		}
	}
}

func TestATrainIsFoundThoughFramesAreLost(t *testing.T) {
	const height = 20
	random := rand.New(rand.NewPCG(3, 4))
	for _, train := range []struct{ period, length int }{{2, 1}, {3, 2}, {10, 1}, {20, 10}, {60, 5}} {
		var want []float64
		for number := 0; len(want) < 3*blockFrames; number++ {
			if random.Float64() > 0.05 {
				want = append(want, map[bool]float64{true: height}[number%train.period >= train.period-train.length])
			}
		}
		got := pulses(offsetsOf(len(want), func(i int) float64 { return want[i] + 50 + 0.01*float64(i) + 0.3*random.NormFloat64() }))
		if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 2 }) {
			t.Errorf("%+v gives %.0f", train, got)
		}
	}
}
