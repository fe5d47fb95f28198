package pedestal

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
	"github.com/sluice-xray/sluice/internal/kernel/finder"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
	"github.com/sluice-xray/sluice/timeline"
)

const (
	// An epoch's worth of the frames is surveyed until its noise settles to this share, but at most so often.
	settledNoise, mostRounds = 0.05, 6
	// A flux of 0.1 leaves a third of the values quiet, and 0.3 a twentieth.
	leastQuietShare = 0.1
	// A flux of 1 or more leaves no noise peak. What passes for one then leans to the right, and is
	// wider than any detector's noise, in steps of its ADC. Weak photons make a true peak lean less.
	someSkewness, widestNoise, mostSkewness = 0.2, 80, 0.6
)

// sight sees through the photons in some frames. It surveys their quiet values,
// each time about the level and within the noise that the last survey gave.
type sight struct {
	ctx     context.Context
	darks   frame.Source
	frames  int
	options Options
	team    *parallel.Team
	line    *timeline.Timeline

	level, noise []float64
	dead         []int
	groups       commonmode.Tiling
	sought       bool    // the groups were not given
	skewness     float64 // of the glance's values, which no rough shift has touched
	leastNoise   float64
	warnings     []error
}

// measure follows a glance. It takes the plain planes for the pixels that are masked, or that the glance missed.
func (s *sight) measure(p *Pedestal) (*Robust, error) {
	s.leastNoise = math.Sqrt(finder.LeastVariance(p.Step))
	for i, mean := range p.Mean {
		if math.IsNaN(mean) || math.IsNaN(s.level[i]) {
			s.level[i], s.noise[i] = mean, p.WarmNoise[i]
		}
		s.noise[i] = max(s.noise[i], s.leastNoise)
	}
	for _, i := range s.dead {
		s.level[i], s.noise[i] = math.NaN(), math.NaN()
	}
	for round, before := 0, 0.0; round < mostRounds; round++ {
		typical := robust.RoughMedian(s.noise)
		if math.Abs(typical-before) <= settledNoise*typical {
			break
		}
		_, found, err := s.survey(s.spread(follow.Epoch), nil, nil)
		if err != nil {
			return nil, err
		}
		s.adopt(found)
		before = typical
	}
	found, err := s.surveyAll()
	if err != nil {
		return nil, err
	}
	typical := robust.RoughMedian(s.noise)
	if err := s.checkLight(found, typical); err != nil {
		return nil, err
	}
	// Photons that stay within the window skew the quiet values, and add about this share of their variance.
	if skewness := s.skewnessOf(found); typical > 10*s.leastNoise && skewness > 0 {
		kept := math.Sqrt(1 - float64(0.45*skewness))
		for i, noise := range s.noise {
			s.noise[i] = noise * kept
		}
		typical *= kept
	}
	r := &Robust{Level: s.level, Noise: s.noise, Groups: s.groups.Shape, Origin: Pixel(s.groups.Origin),
		FrameWander: found.FrameWander, GroupWander: found.GroupWander, KeepHot: s.options.KeepHot}
	if r.Hot, err = s.findHot(found, typical); err != nil {
		return nil, err
	}
	// The mean of a frame's quiet values wanders a little by their noise alone.
	if quiet := float64(p.Shape.Pixels()-p.Masked()-len(s.dead)) * found.QuietShare; s.sought && r.Groups == p.Shape && !(r.FrameWander*math.Sqrt(quiet) > 2*typical) ||
		s.options.CommonMode == NoCommonMode {
		r = r.WithoutCommonMode()
	}
	return r, nil
}

// surveyAll surveys all the frames, and again while a pixel proves much noisier than its window allowed for.
func (s *sight) surveyAll() (found follow.Findings, err error) {
	const mostReadings, growth = 4, 1.25
	progress := s.options.Compute.Progress
	for reading, grown := 0, true; reading < mostReadings && grown; reading++ {
		if _, found, err = s.survey(s.all(), nil, progress); err != nil {
			return found, err
		}
		before := slices.Clone(s.noise)
		s.adopt(found)
		ceiling := noisyFactor * robust.RoughMedian(s.noise)
		progress, grown = nil, false
		for i, noise := range s.noise {
			grown = grown || noise > growth*before[i] && noise < ceiling
		}
	}
	return found, nil
}

func (s *sight) all() frame.Source {
	all, _ := frame.Slice(s.darks, 0, s.frames) // which starts at 0
	return all
}

func (s *sight) survey(darks frame.Source, watched []int, progress func(int)) (*follow.Survey, follow.Findings, error) {
	o := s.options.Compute
	o.Progress = progress
	survey := follow.NewSurvey(darks.Info(), follow.Start{Level: s.level, Noise: s.noise, Groups: s.groups, Samples: DefaultSamples}, watched, s.team, o.Plain)
	line, err := runPasses(s.ctx, darks, []pass{{0, darks.Info().Frames, survey.Add, func() {}}}, s.team, o)
	if err != nil {
		return nil, follow.Findings{}, err
	}
	appendBusyTimes(s.line, line)
	return survey, survey.Finish(), nil
}

// adopt takes a survey's planes. It draws each variance towards the mean of all, as far as
// their scatter is that of counting: a σ that is low by chance would give false clusters.
func (s *sight) adopt(found follow.Findings) {
	ceiling := 16 * robust.RoughMedian(found.Variance)
	var pixels, sum, squares, chance float64
	for i, variance := range found.Variance {
		if variance <= ceiling {
			pixels, sum, squares, chance = pixels+1, sum+variance, squares+float64(variance*variance), chance+2/float64(found.Quiet[i]-1)
		}
	}
	mean := sum / max(pixels, 1)
	// The relative variance of the true variances, which is taken to be at least (7%)².
	scatter := 0.005
	if mean > 0 {
		scatter = max(scatter, squares/pixels/float64(mean*mean)/(1+chance/pixels)-1)
	}
	for i, variance := range found.Variance {
		if math.IsNaN(variance) {
			continue
		}
		own := 2 / float64(found.Quiet[i]-1)
		if variance < mean*(1+float64(6*math.Sqrt(own+scatter))) {
			variance = (float64(variance*scatter) + float64(mean*own)) / (scatter + own)
		}
		s.level[i], s.noise[i] = found.Level[i], max(math.Sqrt(variance), s.leastNoise)
	}
}

// skewnessOf returns that of the quiet values, less what chance could give. The rough shifts
// of small groups skew them too, but not the glance's.
func (s *sight) skewnessOf(found follow.Findings) float64 {
	chance := 10 / math.Sqrt(float64(s.frames)*float64(len(s.level))/16)
	if skewness := min(found.Skewness-chance, 2*s.skewness); skewness > 0 {
		return skewness
	}
	return 0
}

func (s *sight) checkLight(found follow.Findings, noise float64) error {
	// A noise of a few steps of the ADC is skewed by its rounding.
	skewness, step := s.skewnessOf(found), s.leastNoise*math.Sqrt(12)
	skewed := noise > 3*step && skewness > mostSkewness || noise > widestNoise*step && skewness > someSkewness
	// The noise of a few frames is their whole range, which any photon would widen.
	steady := s.frames < leastGlance && noise <= s.leastNoise
	switch name := s.darks.Info().Name; {
	case found.QuietShare >= leastQuietShare && !skewed || steady:
		return nil
	case s.options.Lit:
		return fmt.Errorf("%s: the flux is too high to see the pedestal between the photons, so give %w; "+
			"at such a flux, sluice energy counts the photons in each pixel", name, option.Named("dark"))
	default:
		return fmt.Errorf("%s: the darks are too bright to see through: they contain so many photons that too few values show the pedestal; "+
			"take darks with the shutter closed", name)
	}
}
