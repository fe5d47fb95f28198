package pedestal_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/pedestal"
)

// forcedDarks returns a frame for each of the gain bits, with a few stray values.
func forcedDarks(r *rand.Rand, pixels int, bits ...uint16) (raw []uint16) {
	for _, forced := range bits {
		start := len(raw)
		for range pixels {
			value := forced<<14 | uint16(3000+4000*int(forced)+r.IntN(50))
			if r.IntN(20) == 0 {
				value = []uint16{frame.Absent, 0x8123, 0x4001, 0xC000, 0x3FFF}[r.IntN(5)]
			}
			raw = append(raw, value)
		}
		if r.IntN(4) == 0 {
			raw[start] = 0
		}
	}
	return raw
}

// measureJungfrau loses the first 3 pixels of frames that start with 0.
func measureJungfrau(t testing.TB, shape frame.Shape, raw []uint16, o pedestal.Options) (*pedestal.Pedestal, *pedestal.Summary, error) {
	darks := testenv.Spoilt(testenv.Must(frame.FromMemory(shape, raw)), frame.Jungfrau, func(_ int, pixels []byte, m *frame.Meta) {
		if pixels[0]|pixels[1] == 0 {
			m.Lost = append(m.Lost, frame.Span{End: 3})
		}
	})
	return pedestal.Measure(t.Context(), darks, o)
}

func sameOrBothNaN(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }

func TestStagesAreExactInAnyOrder(t *testing.T) {
	r, shape := rand.New(rand.NewPCG(4, 7)), frame.Shape{Rows: 33, Cols: 47}
	pixels := shape.Pixels()
	for trial := range 12 {
		order := slices.Concat(slices.Repeat([]uint16{3}, 9*(trial%2)), slices.Repeat([]uint16{1}, 7), make([]uint16, 12))
		if trial > 3 {
			r.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		}
		raw := forcedDarks(r, pixels, order...)
		o := pedestal.Options{Samples: 5, CommonMode: []string{"", "", "row"}[trial%3], Compute: compute.Options{Threads: 1 + r.IntN(4), Batch: r.IntN(6), Plain: trial%4 == 3}}
		p, summary, err := measureJungfrau(t, shape, raw, o)
		testenv.Check(t, err)
		if want := [3]int{12, 7, 9 * (trial % 2)}; p.Stages.Darks != want || p.Darks != 12 || summary.Timeline.Frames != len(order) ||
			!strings.Contains(testenv.Said(summary.Warnings...), "invalid gain bits") {
			t.Fatalf("darks %v, want %v; warnings %q", p.Stages.Darks, want, summary.Warnings)
		}
		for stage, bits := range []uint16{0, 1, 3} {
			for i := range pixels {
				var sum, count float64
				for values := range slices.Chunk(raw, pixels) {
					if lost := values[0] == 0 && i < 3; !lost && values[i] != frame.Absent && values[i]>>14 == bits {
						sum, count = sum+float64(values[i]&0x3FFF), count+1
					}
				}
				if got := p.Stages.Mean[stage][i]; !sameOrBothNaN(got, sum/count) {
					t.Fatalf("G%d of pixel %d is %v, want %v", stage, i, got, sum/count)
				}
			}
		}

		var firstStage []uint16
		for f, bits := range order {
			if bits == 0 {
				firstStage = append(firstStage, raw[f*pixels:][:pixels]...)
			}
		}
		alone, _, err := measureJungfrau(t, shape, firstStage, o)
		if err != nil || !slices.EqualFunc(slices.Concat(p.Mean, p.Noise, p.WarmNoise), slices.Concat(alone.Mean, alone.Noise, alone.WarmNoise), sameOrBothNaN) {
			t.Fatalf("order %v: the finder's planes are not those of the darks in G0 (%v)", order, err)
		}
	}
}

func TestStagesAreMaskedAndNeedG0(t *testing.T) {
	r, shape := rand.New(rand.NewPCG(4, 8)), frame.Shape{Rows: 4, Cols: 8}
	mask := frame.Mask{Shape: shape, Bad: []bool{9: true, 31: false}}
	p, _, err := measureJungfrau(t, shape, forcedDarks(r, 32, 0, 0, 1, 1, 3, 3), pedestal.Options{Mask: mask})
	testenv.Check(t, err)
	for stage, plane := range p.Stages.Mean {
		if !math.IsNaN(plane[9]) || math.IsNaN(plane[10]) {
			t.Errorf("G%d: the masked pixel has %v, and its neighbour %v", stage, plane[9], plane[10])
		}
	}
	_, _, err = measureJungfrau(t, shape, forcedDarks(r, 32, 1, 1, 3), pedestal.Options{})
	testenv.WantError(t, err, "0 dark frames in G0")
}

func BenchmarkStages(b *testing.B) {
	shape := frame.Shape{Rows: 512, Cols: 1024}
	var raw []uint16
	for _, value := range []uint16{3000, 3001, 0x4000 | 14000, 0xC000 | 15000} {
		raw = append(raw, slices.Repeat([]uint16{value}, 50*shape.Pixels())...)
	}
	b.SetBytes(int64(2 * len(raw)))
	b.ReportAllocs()
	for b.Loop() {
		if _, _, err := measureJungfrau(b, shape, raw, pedestal.Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
