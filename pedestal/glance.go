package pedestal

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
)

const (
	// A glance holds so many frames in memory, or as few as leastGlance if they are large.
	mostGlance, leastGlance, glanceValues = 24, 8, 1 << 26
	// searchValues bounds the frames in which the groups are sought.
	searchValues = 1 << 20
)

// spread returns at most so many of the frames, from all over, since a shutter may be open at either end.
func (s *sight) spread(most int) frame.Source {
	positions := make([]int, min(most, s.frames))
	for i := range positions {
		positions[i] = (2*i + 1) * s.frames / (2 * len(positions))
	}
	return chosenFrames{s.darks, positions}
}

// hold reads frames as floats, with NaN for the pixels that are absent or masked.
func (s *sight) hold(src frame.Source) (frames [][]float32, _ error) {
	info := src.Info()
	batch := frame.NewBatch(info, 1)
	for position := range info.Frames {
		if s.ctx.Err() != nil {
			return nil, fmt.Errorf("stopped reading %s: %w", info.Name, context.Cause(s.ctx))
		}
		if err := src.Read(position, batch); err != nil {
			return nil, err
		}
		values := hostmem.Large[float32](info.Shape.Pixels())
		adc.Widen(values, batch.Pixels, info)
		for i, bad := range s.options.Mask.Bad {
			if bad {
				values[i] = float32(math.NaN())
			}
		}
		frames = append(frames, values)
	}
	return frames, nil
}

// differences returns those of a sample of the pixels.
func differences(a, b []float32) (sample []float64) {
	for i := 0; i < len(a); i += len(a)>>12 | 1 {
		sample = append(sample, float64(a[i]-b[i]))
	}
	return sample
}

// withoutBright leaves out the frames that differ from both their neighbours far more than most do.
func withoutBright(frames [][]float32) (kept [][]float32) {
	var spreads []float64
	for f := range frames[1:] {
		spreads = append(spreads, robust.Spread(differences(frames[f], frames[f+1])))
	}
	known := slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(spreads), math.IsNaN)))
	if len(known) < leastGlance || known[len(known)/4] == 0 {
		return frames
	}
	for f, values := range frames {
		if limit := 3 * known[len(known)/4]; spreads[max(f-1, 0)] <= limit || spreads[min(f, len(spreads)-1)] <= limit {
			kept = append(kept, values)
		}
	}
	return kept
}

// glance takes a rough level and noise from low quantiles of a few frames,
// which photons hardly move. Unless the groups are given, it finds them there too.
func (s *sight) glance() error {
	pixels := s.darks.Info().Shape.Pixels()
	frames, err := s.hold(s.spread(max(leastGlance, min(mostGlance, glanceValues/pixels))))
	if err != nil {
		return err
	}
	s.dead = blankDead(frames)
	frames = withoutBright(frames)
	shifts := make([]float32, len(frames))
	// In a tiny frame the median would be a pixel's own noise.
	for f := 0; f < len(frames) && pixels >= 16; f++ {
		shifts[f] = float32(robust.RoughMedian(differences(frames[f], frames[len(frames)/2])))
	}

	s.level, s.noise = hostmem.Large[float64](pixels), hostmem.Large[float64](pixels)
	parallel.Split(pixels, func(first, end int) {
		for i := first; i < end; i++ {
			s.level[i], s.noise[i] = lowQuantiles(frames, shifts, i)
		}
	})
	typical := robust.RoughMedian(s.noise)
	for i, noise := range s.noise {
		// So few values tell only of a noise that is far above the usual.
		if s.noise[i] = typical; noise > 2*typical {
			s.noise[i] = noise / 2
		}
		s.level[i] += float64(0.6 * typical)
	}
	residuals := s.residuals(frames[:min(len(frames), max(leastGlance/2, searchValues/pixels))], shifts, typical)
	if s.skewness = skewnessOf(residuals); s.groups == (commonmode.Tiling{}) {
		s.sought = true
		if s.groups, _ = commonmode.Seek(s.darks.Info(), residuals); s.groups.Count(s.darks.Info().Shape) > 1 {
			s.seekRest(residuals)
		}
	}
	return nil
}

// lowQuantiles returns a pixel's lower quartile, which lies 0.6 σ below its mean, and σ. Both are NaN without values.
func lowQuantiles(frames [][]float32, shifts []float32, i int) (quartile, noise float64) {
	// Whole numbers sort without a branch, which here would be a coin toss.
	ordered := func(bits int32) int32 { return bits ^ int32(uint32(bits>>31)>>1) }
	const top = math.MaxInt32
	keys, count := [mostGlance/4 + 1]int32{top, top, top, top, top, top, top}, 0
	for f, values := range frames {
		if value := values[i] - shifts[f]; !math.IsNaN(float64(value)) {
			key := ordered(int32(math.Float32bits(value)))
			for k, other := range keys {
				keys[k], key = min(key, other), max(key, other)
			}
			count++
		}
	}
	var lowest [len(keys)]float32
	for k, key := range keys {
		lowest[k] = math.Float32frombits(uint32(ordered(key)))
	}
	switch quartile = float64(lowest[count/4]); {
	case count < 2:
		return math.NaN(), math.NaN()
	case count < leastGlance:
		// The range of a few values is about 0.8 σ for each root of their number.
		return quartile, float64(lowest[count-1]-lowest[0]) / (0.7 * math.Sqrt(float64(count)))
	}
	return quartile, (quartile - float64(lowest[count/16])) / 0.85
}
