package wire

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

func eachKernel(t *testing.T, test func(*testing.T)) {
	avx2, avx512 := simd.AVX2, simd.VBMI2
	defer func() { simd.AVX2, simd.VBMI2 = avx2, avx512 }()
	for name, use := range map[string][2]bool{"go": {}, "avx2": {true, false}, "avx512": {true, true}} {
		if (avx2 || !use[0]) && (avx512 || !use[1]) {
			simd.AVX2, simd.VBMI2 = use[0], use[1]
			t.Run(name, test)
		}
	}
}

// pack has goroutines pack pieces of so many blocks, into memory of the stated size.
func pack(baseline, pixels []uint16, piece int) *Batch {
	code, frames := NewCode(baseline), len(pixels)/len(baseline)
	b := code.NewBatch(unsafeslice.Aligned[byte](code.MostBytes(frames)))
	b.Reset(frames)
	var packers sync.WaitGroup
	for first := 0; first < frames*code.Blocks(); first += piece {
		packers.Go(func() {
			b.Pack(0, pixels, first, min(first+piece, frames*code.Blocks()))
		})
	}
	packers.Wait()
	return b
}

func TestExactAfterPacking(t *testing.T) {
	eachKernel(t, func(t *testing.T) {
		for seed := range uint64(200) {
			r := rand.New(rand.NewPCG(seed, 1))
			sizes := []int{1, 2, 63, 64, 65, BlockPixels, BlockPixels + 1, 1 + r.IntN(6*BlockPixels)}
			baseline := make([]uint16, sizes[r.IntN(len(sizes))])
			for i := range baseline {
				baseline[i] = []uint16{0, 100, 4600, 65500, 65535}[r.IntN(5)]
			}
			var pixels []uint16
			for range 1 + r.IntN(4) {
				wild := []float64{0, 0.03, 0.5, 1}[r.IntN(4)]
				for _, usual := range baseline {
					if value := usual + uint16(r.IntN(261)-130); r.Float64() < wild {
						pixels = append(pixels, uint16(r.Uint32()))
					} else {
						pixels = append(pixels, value)
					}
				}
			}
			got := make([]uint16, len(pixels))
			pack(baseline, pixels, 1+r.IntN(20)).Unpack(got)
			if !slices.Equal(got, pixels) {
				t.Fatalf("seed %d: %d frames of %d pixels came back changed", seed, len(pixels)/len(baseline), len(baseline))
			}
		}
	})
}

func TestPackingHalvesQuietFramesAndNeverGrowsLoudOnes(t *testing.T) {
	const pixels, frames, overhead = 10 * BlockPixels, 3, 2 * cacheLine
	baseline := slices.Repeat([]uint16{4600}, pixels)
	eachKernel(t, func(t *testing.T) {
		for value, bytesEach := range map[uint16]int{4600 - 127: 1, 4600 + 127: 1, 4600 - 128: 2, 4600 + 128: 2} {
			if got := len(pack(baseline, slices.Repeat([]uint16{value}, frames*pixels), 7).Bytes()); got != frames*pixels*bytesEach+overhead {
				t.Errorf("pixels of %d take %d bytes", value, got)
			}
		}
	})
}

func TestExactAfterWidening(t *testing.T) {
	eachKernel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(2, 2))
		for _, cells := range []int{9, 25, 49, 81} {
			var narrow, want []byte
			for range 250 {
				before, after := bytes.Repeat([]byte{0xAA}, 4*r.IntN(16)), bytes.Repeat([]byte{0xAA}, cacheLine)
				got := slices.Concat(before, make([]byte, len(want)), after)
				Widen(got[len(before):], narrow, cells)
				if !bytes.Equal(got, slices.Concat(before, want, after)) {
					t.Fatalf("%d records of %d cells differ", len(narrow)/NarrowBytes(cells), cells)
				}
				centre := r.Uint32()
				narrow, want = binary.LittleEndian.AppendUint32(narrow, centre), binary.LittleEndian.AppendUint32(want, centre)
				for range cells {
					value := r.Int32N(1<<16) - 1<<15
					narrow, want = binary.LittleEndian.AppendUint16(narrow, uint16(value)), binary.LittleEndian.AppendUint32(want, uint32(value))
				}
			}
		}
	})
}

func TestLearntBaselineIgnoresAPhoton(t *testing.T) {
	src, err := frame.FromMemory(frame.Shape{Rows: 1, Cols: 3}, []uint16{900, 21, 30, 10, 900, 31, 11, 20, 900, 0, 0, 0})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Learn(src); err != nil || !slices.Equal(got, []uint16{11, 21, 31}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func BenchmarkPack(b *testing.B) {
	const pixels, frames = 160000, 512
	r, baseline := rand.New(rand.NewPCG(3, 3)), slices.Repeat([]uint16{4600}, pixels)
	values := slices.Repeat(baseline, frames)
	for range len(values) / 30 {
		values[r.IntN(len(values))] += 1000
	}
	batch := pack(baseline, values, frames*pixels)
	b.SetBytes(2 * pixels * frames)
	for b.Loop() {
		batch.Reset(frames)
		batch.Pack(0, values, 0, frames*batch.Blocks())
	}
}
