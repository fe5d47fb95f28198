package photonfit

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"
)

// copper is a line of 68 noises, under a cloud with a σ of 0.27 pixel.
func copper() *Model {
	m := &Model{Cloud: Cloud{1.033, [4]float32{0.5275, -1.939, 3.873, -1.9615}}, RoughReach: 1.1, PerEnergy: 1, Spread: 0.0036, SingleSpread: 0.0016,
		Usual: Line{68, 0.1, 11}, OtherCost: 29, ExcessCost: 0.25, Highest: 68, Divisible: 102}
	for i := range m.Lines {
		m.Lines[i].Cost = Never
	}
	m.Lines[0] = m.Usual
	return m
}

// lit returns a question about some photons, which starts from one photon at their centre.
func lit(m *Model, photons ...Photon) Pair {
	w := window{side: Side}
	t := Pair{Most: 2, Had: 1, Photons: [2]Photon{{2.5, 2.5, 68}}}
	if len(photons) == 1 {
		t.Photons[0].X, t.Photons[0].Y = float32(int(photons[0].X))+0.5, float32(int(photons[0].Y))+0.5
	} else if len(photons) == 2 {
		t.Photons[0] = joined([2]Photon(photons))
	}
	for y, row := range w.rest(&m.Cloud, photons) {
		for x, value := range row {
			t.Energies[y][x] = 0 - value
		}
	}
	return t
}

func TestPairFindsItsPhotons(t *testing.T) {
	m := copper()
	for _, photons := range [][]Photon{
		{}, {{2.2, 2.9, 68}}, {{1.4, 3.1, 68}},
		{{2.02, 2.71, 68}, {2.33, 1.26, 68}}, {{1.8, 2.2, 68}, {2.9, 2.8, 68}}, {{1.5, 2.5, 68}, {2.5, 2.5, 68}}, {{1.75, 2.3, 68}, {2.3, 1.75, 68}},
	} {
		task := lit(m, photons...)
		if fitPair(&task, m, MostLines); task.Again != 0 {
			refitPair(&task, m, MostLines)
		}
		found := task.Photons[:int(task.Count)]
		if len(found) != len(photons) {
			t.Errorf("%v gave %v", photons, found)
		}
		for _, p := range photons {
			if !slices.ContainsFunc(found, func(q Photon) bool { return math.Hypot(float64(p.X-q.X), float64(p.Y-q.Y)) < 0.06 }) {
				t.Errorf("%v gave %v", photons, found)
			}
		}
	}
}

func bytesOf[T any](all []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&all[0])), len(all)*int(unsafe.Sizeof(all[0])))
}

func randomTasks(m *Model, n int) (singles []Single, pairs []Pair) {
	r := rand.New(rand.NewPCG(1, 2))
	photon := func() Photon { return Photon{1 + 2.99*r.Float32(), 1 + 2.99*r.Float32(), 2 + 130*r.Float32()} }
	for range n {
		pair := lit(m, []Photon{photon(), photon(), photon()}[:r.IntN(4)]...)
		pair.Photons, pair.Had = [2]Photon{photon(), photon()}, float32(1+r.IntN(2))
		var single Single
		for y := range Side {
			for x := range Side {
				pair.Energies[y][x], pair.Others[y][x] = pair.Energies[y][x]+float32(r.NormFloat64()), r.Float32()
				if r.IntN(40) == 0 {
					pair.Energies[y][x] = []float32{float32(math.Copysign(0, -1)), 0, Saturated, 1e12, -1e12}[r.IntN(5)]
				}
				single.Energies[y%3][x%3] = pair.Energies[y][x]
			}
		}
		singles, pairs = append(singles, single), append(pairs, pair)
	}
	return singles, pairs
}

func TestAssemblyGivesTheSameBytes(t *testing.T) {
	m := copper()
	compareAssembly(t, m)
	m.Lines[1], m.Lines[2] = Line{54, 0.15, 13}, Line{140, 0.05, 15}
	compareAssembly(t, m)
}

func compareAssembly(t *testing.T, m *Model) {
	singles, pairs := randomTasks(m, 4000)
	fastSingles, fastPairs := slices.Clone(singles), slices.Clone(pairs)
	NewKernels(m, true).Singles(singles)
	NewKernels(m, true).Pairs(pairs)
	NewKernels(m, true).Refits(pairs[:len(pairs)/2])
	NewKernels(m, false).Singles(fastSingles)
	NewKernels(m, false).Pairs(fastPairs)
	NewKernels(m, false).Refits(fastPairs[:len(pairs)/2])
	for i := range pairs {
		if !slices.Equal(bytesOf(singles[i:i+1]), bytesOf(fastSingles[i:i+1])) || !slices.Equal(bytesOf(pairs[i:i+1]), bytesOf(fastPairs[i:i+1])) {
			t.Fatalf("task %d:\n%v\n%v\n%v\n%v", i, singles[i], fastSingles[i], pairs[i], fastPairs[i])
		}
	}
}

func BenchmarkFits(b *testing.B) {
	m := copper()
	singles, pairs := randomTasks(m, 64)
	for name, k := range map[string]Kernels{"go": NewKernels(m, true), "fast": NewKernels(m, false)} {
		b.Run("64 singles/"+name, func(b *testing.B) {
			for b.Loop() {
				k.Singles(singles)
			}
		})
		b.Run("64 pairs/"+name, func(b *testing.B) {
			for b.Loop() {
				k.Pairs(pairs)
			}
		})
	}
}
