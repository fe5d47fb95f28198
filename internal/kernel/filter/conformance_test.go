package filter

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/testenv"
)

// model states the rule pixel by pixel, with a whole frame between steps.
func model(chain Chain, shape frame.Shape, pixels []byte) []byte {
	for _, step := range chain {
		next := make([]byte, len(pixels))
		for i, value := range pixels {
			top, y, x := i-i%shape.Pixels(), i%shape.Pixels()/shape.Cols, i%shape.Cols
			sum, gx, gy := 0, 0, 0
			for dy := -1; dy <= 1 && step.Op != Threshold; dy++ {
				for dx := -1; dx <= 1; dx++ {
					p := int(pixels[top+min(max(y+dy, 0), shape.Rows-1)*shape.Cols+min(max(x+dx, 0), shape.Cols-1)])
					sum, gx, gy = sum+p, gx+p*dx*(2-dy*dy), gy+p*dy*(2-dx*dx)
				}
			}
			switch {
			case step.Op == Blur:
				next[i] = byte(sum / 9)
			case step.Op == Sobel:
				next[i] = byte((max(gx, -gx) + max(gy, -gy)) >> 3)
			case value >= step.Level:
				next[i] = 255
			}
		}
		pixels = next
	}
	return pixels
}

// noise has frames of any values, and frames of the extreme ones only.
func noise(random *rand.Rand, shape frame.Shape, frames int) []byte {
	pixels := make([]byte, frames*shape.Pixels())
	for i := range pixels {
		pixels[i] = byte(random.Uint32())
		if i/shape.Pixels()%2 == 1 {
			pixels[i] = pixels[i] >> 7 * 255
		}
	}
	return pixels
}

// livelyChain puts each threshold at the median of what reaches it, so that
// even a long chain does not end in a blank frame, which would prove nothing.
func livelyChain(random *rand.Rand, steps int, shape frame.Shape, pixels []byte) (chain Chain) {
	for pixels = pixels[:shape.Pixels()]; len(chain) < steps; {
		sorted := slices.Sorted(slices.Values(pixels))
		step := Step{Op: Op(1 + random.IntN(3))}
		if step.Op == Threshold || sorted[len(sorted)-1]-sorted[0] < 32 && len(sorted) > 1 {
			step = Step{Threshold, max(sorted[len(sorted)/2], sorted[0]+1)}
		}
		chain, pixels = append(chain, step), model(Chain{step}, shape, pixels)
	}
	return chain
}

type trial struct {
	chain  Chain
	shape  frame.Shape
	pixels []byte
	want   []byte
	o      compute.Options
}

// trials lie around the sizes of vectors, threads' squares and tiles.
func trials() (all []trial) {
	random := rand.New(rand.NewPCG(6, 1))
	add := func(text string, steps, rows, cols, frames int) {
		x := trial{shape: frame.Shape{Rows: rows, Cols: cols}, o: compute.Options{Threads: 1 + random.IntN(5), Batch: 1 + random.IntN(6)}}
		x.pixels = noise(random, x.shape, frames)
		x.chain = livelyChain(random, steps, x.shape, x.pixels)
		if text != "" {
			x.chain = testenv.Must(Parse(text))
		}
		x.want = model(x.chain, x.shape, x.pixels)
		all = append(all, x)
	}
	for _, text := range []string{"blur", "sobel", "threshold=0", "threshold=255", "blur,sobel,threshold=20"} {
		add(text, 0, 1, 1, 3)
		add(text, 0, 65, 248, 2)
	}
	add(strings.Repeat("blur,", 7)+"sobel", 0, 97, 245, 2) // the widest rim
	add("blur,sobel", 0, 3, 40, 70)                        // slots are used again
	add("", MaxSteps, 20, 37, 2)
	add("", 17, 130, 250, 1)
	if testing.Short() {
		return all
	}
	add("blur,sobel,threshold=20", 0, 1080, 1920, 1)
	rows, cols := []int{1, 2, 3, 7, 8, 9, 47, 48, 49, 59, 60, 61, 62, 63, 64, 65, 125}, []int{31, 32, 33, 34, 35, 63, 64, 65, 66, 97, 488}
	for i := range 10 {
		cols = append(cols, 1+i, 239+i)
	}
	for _, width := range cols {
		for range 3 {
			add("", 1+random.IntN(10), rows[random.IntN(len(rows))], width, 1+random.IntN(7))
		}
	}
	return all
}

func start(shape frame.Shape, pixels []byte, c Config, o compute.Options) (Stage, frame.Source) {
	src := testenv.Must(frame.FromMemory(shape, pixels))
	return testenv.Must(Start(src, c, o)), src
}

func (x trial) check(t *testing.T, launch Launch, o compute.Options) {
	o.Threads, o.Batch = x.o.Threads, x.o.Batch
	name := fmt.Sprintf("%v on %v in batches of %d, with %d threads", x.chain, x.shape, x.o.Batch, x.o.Threads)
	stage, src := start(x.shape, x.pixels, Config{Chain: x.chain, Launch: launch}, o)
	defer stage.Close()
	var got []byte
	if _, err := offload.RunFrames(t.Context(), stage, src, o, func(b frame.Batch) error { got = append(got, b.Pixels...); return nil }); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	if len(got) != len(x.want) {
		t.Fatalf("%s: %d pixels came, want %d", name, len(got), len(x.want))
	}
	for i := range got {
		if got[i] != x.want[i] {
			t.Errorf("%s: frame %d has %d at x=%d, y=%d, want %d", name, i/x.shape.Pixels(), got[i], i%x.shape.Cols, i%x.shape.Pixels()/x.shape.Cols, x.want[i])
			return
		}
	}
}

func TestExact(t *testing.T) {
	all := trials()
	for name, c := range map[string]struct {
		Compute compute.Options
		Launch  Launch
	}{
		"go":         {Compute: compute.Options{Device: compute.CPU, Plain: true}},
		"simd":       {Compute: compute.Options{Device: compute.CPU}},
		"cuda_fused": {Compute: compute.Options{Device: compute.GPU}, Launch: Fused},
		"cuda_graph": {Compute: compute.Options{Device: compute.GPU}, Launch: Graph},
	} {
		t.Run(name, func(t *testing.T) {
			if c.Compute.Device == compute.GPU {
				testenv.NeedGPU(t)
			}
			for _, x := range all {
				x.check(t, c.Launch, c.Compute)
			}
		})
	}
}

func TestExactKernelsKeepToTheirRow(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 2))
	for cols := leastFastCols; cols < 200; cols++ {
		rows := noise(random, frame.Shape{Rows: 3, Cols: cols}, 2)[cols%2*3*cols:]
		run := func(k kernels) []byte {
			out := bytes.Repeat([]byte{0xA5}, 3*300)
			k.blur(out[40:][:cols], rows, rows[cols:], rows[2*cols:])
			k.sobel(out[341:][:cols], rows, rows[cols:], rows[2*cols:])
			k.threshold(out[642:][:cols], rows, byte(cols))
			return out
		}
		if got, want := run(fastKernels), run(plainKernels); !bytes.Equal(got, want) {
			t.Fatalf("%d columns:\n got %v\nwant %v", cols, got, want)
		}
	}
}

func TestFastDivisionByNineIsExact(t *testing.T) {
	for sum := range 9*255 + 1 {
		if sum*7282>>16 != sum/9 {
			t.Fatalf("not for %d", sum)
		}
	}
}

func TestArgumentsMirrorTheKernel(t *testing.T) {
	if want := fmt.Sprintf("chain_param_0[%d]", unsafe.Sizeof(gpuArguments{})); !bytes.Contains(ptx, []byte(want)) {
		t.Errorf("chain.ptx lacks %s", want)
	}
}

func TestRunsAllocateNothingForEachBatch(t *testing.T) {
	shape := frame.Shape{Rows: 8, Cols: 40}
	allocations := func(frames int) float64 {
		stage, src := start(shape, make([]byte, frames*shape.Pixels()),
			Config{Chain: testenv.Must(Parse("blur,sobel,threshold=1"))}, compute.Options{Device: compute.CPU, Threads: 1, Batch: 1})
		defer stage.Close()
		return testing.AllocsPerRun(1, func() {
			_, _ = offload.RunFrames(t.Context(), stage, src, compute.Options{}, func(frame.Batch) error { return nil })
		})
	}
	if short, long := allocations(10), allocations(1010); long > short+100 {
		t.Errorf("%v allocations for 10 batches, and %v for 1010", short, long)
	}
}

func BenchmarkChain(b *testing.B) {
	shape := frame.Shape{Rows: 1080, Cols: 1920}
	pixels := noise(rand.New(rand.NewPCG(6, 3)), shape, 1)
	for _, text := range []string{"blur", "sobel", "threshold=96", "blur,sobel,threshold=96"} {
		for _, plain := range []bool{false, true} {
			stage, _ := start(shape, pixels, Config{Chain: testenv.Must(Parse(text))}, compute.Options{Device: compute.CPU, Threads: 1, Plain: plain})
			step, slot := stage.Steps()[0], &pipeline.Slot{Frames: frame.Batch{Pixels: pixels, Meta: make([]frame.Meta, 1)}}
			b.Run(text+"/"+stage.Backend().Kernels, func(b *testing.B) {
				b.SetBytes(int64(len(pixels)))
				b.ReportAllocs()
				for b.Loop() {
					_ = step.Do(slot)
				}
			})
			_ = stage.Close()
		}
	}
}
