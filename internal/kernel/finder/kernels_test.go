package finder

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

func eachKernels(t *testing.T, test func(*testing.T, func(Rule) kernels)) {
	for _, c := range []struct {
		name   string
		runs   bool
		choose func(Rule) kernels
	}{{"go", true, plainKernels}, {"avx2", simd.AVX2, avx2Kernels}, {"avx512", simd.AVX512, avx512Kernels}} {
		t.Run(c.name, func(t *testing.T) {
			if !c.runs {
				t.Skip("this build or processor lacks these instructions")
			}
			test(t, c.choose)
		})
	}
}

// arena hands out slices with sentinels between them, at odd alignments.
type arena struct {
	memory []byte
	used   int
}

func take[T unsafeslice.Number](a *arena, values []T) []T {
	source := unsafeslice.Bytes(values)
	start := a.used + 68
	a.used = (start + len(source) + 3) &^ 3
	copy(a.memory[start:], source)
	return unsafeslice.As[T](a.memory[start : start+len(source)])
}

// runRow applies the kernels to the middle row of a scene, and returns all the
// memory that they could have touched.
func runRow(k kernels, s scene) (memory []byte, results []int) {
	a := &arena{memory: bytes.Repeat([]byte{0xA5}, 1<<17)}
	cols, factors := s.rule.Shape.Cols, s.rule.factors()
	row := func(plane []float32, y int) []float32 { return take(a, plane[y*cols:][:cols]) }
	var lines [][]float32
	for y := range s.rule.Size {
		line := take(a, make([]float32, cols+2*margin))
		masked := slices.ContainsFunc(s.start.Base[y*cols:][:cols], func(base float32) bool { return math.IsNaN(float64(base)) })
		missing, unusable := k.subtract(line[margin:][:cols], take(a, s.pixels[y*cols:][:cols]),
			row(s.start.Base, y), row(s.start.Offset, y), row(s.start.Offset, 0)[:cols*(y%2)], uint32(s.rule.Largest), masked)
		if s.rule.Step != 0 {
			missing = k.subtractFloat(line[margin:][:cols], row(s.floats, y), row(s.start.Base, y), row(s.start.Offset, y))
		}
		lines, results = append(lines, line), append(results, missing, unusable)
	}
	sums, peaks, hits := take(a, make([]float32, cols+2*margin)), take(a, make([]float32, cols+2*margin)), take(a, make([]byte, (cols+63)/64*8))
	variance := row(s.start.Variance, s.rule.radius())
	updated := k.decide(lines, sums, peaks, row(s.start.Offset, s.rule.radius()), variance, variance, hits, take(a, make([]byte, cols/8)), &factors)
	out := take(a, make([]byte, cols*s.rule.recordBytes()+overrun))
	columns := take(a, make([]uint16, 8*len(hits)))
	clusters := k.gather(out, lines, hits, columns, take(a, make([]uint32, cols)), 40000)
	// Scratch may differ, and what lies just past the last record.
	clear(sums)
	clear(peaks)
	clear(columns)
	clear(out[clusters*s.rule.recordBytes():][:overrun])
	return a.memory, append(results, updated, clusters)
}

func TestExactAssemblyStaysInBounds(t *testing.T) {
	eachKernels(t, func(t *testing.T, choose func(Rule) kernels) {
		for seed := range uint64(400) {
			r := rand.New(rand.NewPCG(seed, 4))
			s := randomScene(r, frame.Shape{Rows: 9, Cols: simd.WideLanes * (1 + r.IntN(10))}, 1)
			gotMemory, got := runRow(choose(s.rule), s)
			wantMemory, want := runRow(plainKernels(s.rule), s)
			if !slices.Equal(got, want) || !bytes.Equal(gotMemory, wantMemory) {
				t.Fatalf("%v: assembly gives %v and plain Go %v; memory equal: %t", s, got, want, bytes.Equal(gotMemory, wantMemory))
			}
		}
	})
}

func TestExactRoundingAtHalves(t *testing.T) {
	eachKernels(t, func(t *testing.T, choose func(Rule) kernels) {
		for _, c := range []struct {
			v    float32
			want int32
		}{{0.5, 1}, {-0.5, -1}, {math.Nextafter32(0.5, 0), 0}, {2.5, 3}, {math.Nextafter32(2.5, 0), 2}, {-1180.5, -1181}, {65534.5, 65535}} {
			line, out := slices.Repeat([]float32{c.v}, 16+2*margin), make([]byte, 40+overrun)
			choose(Rule{Size: 3}).gather(out, [][]float32{line, line, line}, []byte{1, 7: 0}, make([]uint16, 64), make([]uint32, 16), 0)
			if got := unsafeslice.As[int32](out)[5]; got != c.want {
				t.Errorf("%v is stored as %d, want %d", c.v, got, c.want)
			}
		}
	})
}

func TestArgumentsMatchThePTX(t *testing.T) {
	declaration := fmt.Sprintf(".param .align 8 .b8 find3_param_0[%d]", (reflect.TypeFor[gpuArguments]().Size()+7)&^7)
	if !bytes.Contains(ptx, []byte(declaration)) {
		t.Errorf("find.ptx lacks %q, so gpuArguments does not mirror Arguments", declaration)
	}
	if bytes.Contains(ptx, []byte("fma.")) {
		t.Error("find.ptx fuses a product with a sum")
	}
}
