package finder

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

// steadyScene has the noise and the occupancy of the standard run.
func steadyScene(shape frame.Shape, size, frames int) scene {
	r, s := rand.New(rand.NewPCG(1, 1)), flatScene(shape, size, frames)
	s.rule.Period = 1024
	for i := range s.start.Base {
		s.start.Base[i], s.start.Variance[i] = 4600, 17.5*17.5
	}
	for i := range s.pixels {
		s.pixels[i] = uint16(4600.5 + 17.5*r.NormFloat64())
		if r.Float64() < 0.0155 {
			s.pixels[i] += uint16(1000 + r.IntN(200))
		}
	}
	return s
}

// BenchmarkKernels runs one thread on frames whose pedestal fits in the L2 cache, and on ones whose does not.
func BenchmarkKernels(b *testing.B) {
	for _, shape := range []frame.Shape{{Rows: 50, Cols: 400}, {Rows: 400, Cols: 400}, {Rows: 2048, Cols: 2048}} {
		s := steadyScene(shape, 3, 64<<20/shape.Pixels())
		src, _ := frame.FromMemory(shape, s.pixels)
		batch := frame.NewBatch(src.Info(), max(1, 10<<20/src.Info().FrameBytes()))
		for _, s.rule.Size = range []int{3, 9} {
			for _, k := range []kernels{avx2Kernels(s.rule), avx512Kernels(s.rule)} {
				if !simd.AVX2 || k.name == "avx512" && !simd.AVX512 {
					continue
				}
				b.Run(fmt.Sprintf("%v/size=%d/%s", shape, s.rule.Size, k.name), func(b *testing.B) {
					c := newCPU(s.rule, s.start, 0, 1, k)
					defer c.Close()
					step, slot, bytes := c.Steps()[0], &pipeline.Slot{Frames: batch}, len(batch.Pixels)
					b.SetBytes(int64(bytes))
					slot.Frames.Pixels = unsafeslice.Bytes(s.pixels)[:bytes]
					_, _ = step.Do(slot), step.Do(slot) // sizes the results
					for i := 0; b.Loop(); i++ {
						slot.Frames.Pixels = unsafeslice.Bytes(s.pixels)[i%(s.frames()/batch.Len())*bytes:][:bytes]
						_ = step.Do(slot)
					}
				})
			}
		}
	}
}
