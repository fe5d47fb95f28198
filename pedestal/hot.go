package pedestal

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
)

// noisyFactor is how many times the median noise makes a pixel noisy.
const noisyFactor = 4

// findHot returns the pixels that flicker or are noisy. Light in one place looks the
// same until its neighbours are watched, which takes another reading.
func (s *sight) findHot(found follow.Findings, typical float64) (hot []int, err error) {
	info := s.darks.Info()
	full, _ := follow.FullValues(info, robust.RoughMedian(s.level)+float64(6*typical))
	var suspects []int
	for i, level := range s.level {
		switch {
		case math.IsNaN(level):
		case info.Type == frame.Uint16 && math.Abs(level-float64(full)) < typical:
			hot = append(hot, i)
		case s.noise[i] > 2*typical || s.standsOut(found, i) || int(found.Quiet[i]) < s.frames/50:
			suspects = append(suspects, i)
		}
	}
	if len(suspects) == 0 {
		return hot, nil
	}
	own := slices.Clone(s.noise)
	for _, i := range suspects {
		s.noise[i] = typical
	}
	survey, _, err := s.survey(s.all(), suspects, nil)
	if err != nil {
		return nil, err
	}
	// In a few frames, one photon would pass for noise.
	isNoisy := func(i int) bool { return own[i] > noisyFactor*typical && s.frames >= leastGlance }
	// More than a tenth of the sensor is not faulty, but of another kind.
	noisy := len(slices.DeleteFunc(slices.Clone(suspects), func(i int) bool { return !isNoisy(i) }))
	fewNoisy := noisy <= max(1, len(s.level)/10)
	if !fewNoisy {
		s.warnings = append(s.warnings, fmt.Errorf("%s: %d pixels have over %d times the median noise, which raises their thresholds; so many are masked only if their noise cannot be measured", info.Name, noisy, noisyFactor))
	}
	var lit []int
	usual := float64(slices.Sorted(slices.Values(found.Outside))[len(found.Outside)/2])
	for _, i := range suspects {
		s.noise[i] = own[i]
		switch alone, together, shares, telling := survey.Verdict(i); {
		case s.isWild(found, i, usual):
			hot = append(hot, i)
		case isNoisy(i) && (!shares || !s.options.Lit):
			// A window that cuts off so many values gives no true σ.
			if fewNoisy || int(found.Outside[i]) > s.frames/10 {
				hot = append(hot, i)
			}
		case shares && own[i] > 2*typical && s.options.Lit:
			s.noise[i], lit = typical, append(lit, i)
		case shares && int(found.Quiet[i]) < s.frames/50 && int(found.Outside[i]) > s.frames*9/10:
			lit = append(lit, i)
		case !shares && (telling || !s.options.Lit) && alone >= 5 && 4*alone > together && s.standsOut(found, i):
			hot = append(hot, i)
		}
	}
	if len(lit) > 0 {
		s.warnings = append(s.warnings, fmt.Errorf("%s: %s, the first at x=%d, y=%d, %s light in nearly every frame, so %s pedestal is not known; give %w with the shutter closed",
			info.Name, words.Count(len(lit), "pixel"), lit[0]%info.Shape.Cols, lit[0]/info.Shape.Cols, words.Pick(len(lit), "sees", "see"),
			words.Pick(len(lit), "its", "their"), option.Named("dark")))
	}
	slices.Sort(hot)
	return hot, nil
}

// standsOut says whether a pixel left its window far more often than its neighbours.
func (s *sight) standsOut(found follow.Findings, i int) bool {
	// Noise alone does so in one frame of 2000.
	least := 5 + float64(s.frames)/200
	if float64(found.Outside[i]) < least {
		return false
	}
	var sum, count float64
	for _, other := range s.neighbours(i) {
		sum, count = sum+float64(found.Outside[other]), count+1
	}
	around := sum / cmp.Or(count, 1)
	return float64(found.Outside[i]) >= around+float64(4*math.Sqrt(around))+least
}

// isWild says whether a pixel of the darks is so noisy that its window holds too few values
// to show that. Light as strong would put all its neighbours outside more often than is usual.
func (s *sight) isWild(found follow.Findings, i int, usual float64) bool {
	isCalm := func(other int) bool { return float64(found.Outside[other]) <= usual+float64(s.frames)/50 }
	return !s.options.Lit && s.frames >= follow.Epoch && 6*int(found.Outside[i]) > 5*s.frames && slices.ContainsFunc(s.neighbours(i), isCalm)
}

// neighbours returns those of a pixel's four that are not masked.
func (s *sight) neighbours(i int) []int {
	cols := s.darks.Info().Shape.Cols
	return slices.DeleteFunc([]int{i - cols, i - 1, i + 1, i + cols}, func(other int) bool {
		return other < 0 || other >= len(s.level) || other/cols != i/cols && other%cols != i%cols || math.IsNaN(s.level[other])
	})
}
