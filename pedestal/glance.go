package pedestal

import (
	"context"
	"fmt"
	"math"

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
	searchValues = 1 << 22
)

// glance takes a rough level and noise from low quantiles of the first frames,
// which photons hardly move. Unless the groups are given, it finds them there too.
func (s *sight) glance() error {
	info := s.darks.Info()
	pixels := info.Shape.Pixels()
	var frames [][]float32
	var shifts []float32
	batch, differences := frame.NewBatch(info, 1), make([]float64, 0, 1<<12)
	for position := 0; position < s.frames && len(frames) < max(leastGlance, min(mostGlance, glanceValues/pixels)); position++ {
		if s.ctx.Err() != nil {
			return fmt.Errorf("stopped reading %s: %w", info.Name, context.Cause(s.ctx))
		}
		if err := s.darks.Read(position, batch); err != nil {
			return err
		}
		values := hostmem.Large[float32](pixels)
		adc.Widen(values, batch.Pixels, info)
		for i, bad := range s.options.Mask.Bad {
			if bad {
				values[i] = float32(math.NaN())
			}
		}
		frames, differences = append(frames, values), differences[:0]
		for i := 0; i < pixels; i += pixels>>12 | 1 {
			differences = append(differences, float64(values[i]-frames[0][i]))
		}
		// In a tiny frame the median would be a pixel's own noise.
		if shifts = append(shifts, 0); pixels >= 16 {
			shifts[len(shifts)-1] = float32(robust.RoughMedian(differences))
		}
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
	if s.groups == (commonmode.Tiling{}) {
		count := min(len(frames), max(leastGlance/2, searchValues/pixels))
		s.groups, s.sought = s.seekGroups(frames[:count], shifts, typical), true
	}
	return nil
}

// lowQuantiles returns a pixel's lower quartile, which lies 0.6 σ below its mean, and σ. Both are NaN without values.
func lowQuantiles(frames [][]float32, shifts []float32, i int) (quartile, noise float64) {
	var lowest [mostGlance/4 + 1]float32
	count := 0
	for f, values := range frames {
		value, at := values[i]-shifts[f], min(count, len(lowest)-1)
		if math.IsNaN(float64(value)) {
			continue
		}
		if count++; count > len(lowest) && value >= lowest[at] {
			continue
		}
		for ; at > 0 && lowest[at-1] > value; at-- {
			lowest[at] = lowest[at-1]
		}
		lowest[at] = value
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

// seekGroups leaves out the photons and their neighbours, and each pixel's own mean.
func (s *sight) seekGroups(frames [][]float32, shifts []float32, noise float64) commonmode.Tiling {
	info := s.darks.Info()
	shape, pixels := info.Shape, info.Shape.Pixels()
	if !(noise > 0) {
		return commonmode.Tiling{Shape: shape}
	}
	const keysPerSigma, limit = 64, 4 * 64
	residuals, sums, counts := make([][]int16, len(frames)), make([]int16, pixels), make([]int16, pixels)
	loud := make([]bool, pixels+2*shape.Cols)
	for f, values := range frames {
		residuals[f] = hostmem.Large[int16](pixels)
		for i, value := range values {
			r := (float64(value-shifts[f]) - s.level[i]) * (keysPerSigma / noise)
			if residuals[f][i], loud[shape.Cols+i] = commonmode.Absent, r > limit; r >= -limit && r <= limit {
				residuals[f][i] = int16(math.Round(r))
			}
		}
		for i, r := range residuals[f] {
			if at := shape.Cols + i; loud[at-1] || loud[at+1] || loud[at-shape.Cols] || loud[at+shape.Cols] {
				residuals[f][i] = commonmode.Absent
			} else if r != commonmode.Absent {
				sums[i], counts[i] = sums[i]+r, counts[i]+1
			}
		}
	}
	search := commonmode.NewSearch(info)
	for _, one := range residuals {
		for i, r := range one {
			if counts[i] < 2 {
				one[i] = commonmode.Absent
			} else if r != commonmode.Absent {
				one[i] -= sums[i] / counts[i]
			}
		}
		search.Add(one)
	}
	return search.Best()
}
