package follow

import (
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
)

// Start is a pedestal to start from, in the frames' unit.
type Start struct {
	Level, Noise []float64 // the level is NaN where masked
	Groups       commonmode.Tiling
	Wander       float64 // σ of a frame's shift, if that is to stay uncorrected
	Frames       int     // that the level was measured from
	Samples      int     // the memory, in frames
	KeepHot      bool
}

// State is all that is known of a sensor between two frames. Its planes have
// rows that are padded with masked pixels. A back end changes the one it is given.
type State struct {
	Rule
	Totals
	Phase int // frames since the last renewal

	stride  int
	base    []float32 // what keyOfZero stands for; nil without a Unit
	pixels  pixels
	watches []watch
	// These two count through the epoch: the sum of a pixel's quiet distances, and
	// their number plus 256 for each frame in which it was inside.
	sums, counts []int16
	probed       []uint16 // a plane of keys for each probe
	shifts       []shift  // for each frame of the epoch, and each group
}

// LeastMemory is the shortest that Start.Samples can make the memory. A shorter one is
// not needed to follow a drift, and would let single values move a level too far for shards to agree.
const LeastMemory = 1000

const (
	// Raw values are the keys up to this noise, at which a limit is well below the widest.
	noisiestRaw  = 100
	keysPerSigma = 16
	// Photon counts have no noise, and would pass for a shift or a hot pixel. In this
	// unit every value has the key of its level, so that the pedestal stays as it is.
	countsUnit = 1 << 44
	// The prior of a pixel: how far it has moved since the darks, and how fast it moves, in σ².
	startMove, startSlope = 0.01, 0.0004
	// leastWander is the error of a frame's shift, in σ, that adds 0.5% to the width of a 3×3 peak.
	leastWander = 1.0 / 30
	// fullADC is the end of the 14 bits of a MOENCH and a JUNGFRAU.
	fullADC = 0x3FFF
	// A JUNGFRAU's G1 and G2 count downwards, and so end at 0x4000 and 0xC000.
	fullStages = 0xC000
)

// NewState returns the state at the start of a run of such frames.
func NewState(info frame.Info, start Start) *State {
	s := &State{Rule: newRule(info, start), stride: ceilDiv(info.Shape.Cols, wideKeys) * wideKeys}
	size, unit := s.Shape.Rows*s.stride, float64(s.unit())
	s.pixels, s.watches, s.shifts = hostmem.Large[float32](pixelFields*size), make([]watch, size), make([]shift, Epoch*s.Groups.Count(s.Shape))
	s.sums, s.counts, s.probed = hostmem.Large[int16](size), hostmem.Large[int16](size), hostmem.Large[uint16](probes*size)
	if s.Unit != 0 {
		s.base = hostmem.Large[float32](size)
	}
	doubt := float32(startMove + 1/float64(max(1, start.Frames)))
	parallel.Split(size, func(first, end int) {
		for at := first; at < end; at++ {
			i, x := at/s.stride*s.Shape.Cols+at%s.stride, at%s.stride
			if x >= s.Shape.Cols || math.IsNaN(start.Level[i]) {
				s.pixels.store(at, &pixel{level: nan})
				continue
			}
			level, noise := float32(start.Level[i]), max(start.Noise[i]/unit, 0.25)
			if s.base != nil {
				s.base[at], level = level, keyOfZero
			}
			level = min(max(level, 0), highestLevel)
			s.pixels.store(at, &pixel{level: level, p11: doubt, p22: startSlope, variance: float32(noise * noise)})
		}
	})
	return s
}

func newRule(info frame.Info, start Start) Rule {
	r := Rule{Shape: info.Shape, Groups: start.Groups.Within(info.Shape), Float: adc.IsCalibrated(info), KeepHot: start.KeepHot,
		Largest: uint32(info.Detector.LargestValue())}
	noise := max(robust.RoughMedian(start.Noise), 1e-15)
	if r.Float || noise > noisiestRaw {
		r.Unit = float32(noise / keysPerSigma)
	}
	if r.Float && robust.RoughMedian(start.Noise) == 0 {
		r.Unit = countsUnit
	}
	r.Full, r.FullStaged = FullValues(info, robust.RoughMedian(start.Level)+float64(6*noise))
	r.Noise = float32(noise / float64(r.unit()))
	if r.Shape.Pixels() < leastPixels {
		r.Groups, r.Deadband = commonmode.Tiling{Shape: r.Shape}, math.MaxInt32
	} else if start.Wander > leastWander*noise && r.Groups.Count(r.Shape) == 1 {
		r.Deadband = int32(min(4*shiftScale*start.Wander/float64(r.unit()), 1<<24))
	}
	// A filter with this gain is about as noisy as a plain mean over a quarter of the memory.
	gain := 3 * Epoch / float64(max(start.Samples, LeastMemory))
	r.Agility = float32(gain * gain * gain * gain / (4 * Epoch))
	return r
}

// FullValues returns Rule.Full and Rule.FullStaged for frames whose darks reach up to a value.
func FullValues(info frame.Info, darks float64) (full, fullStaged uint32) {
	switch {
	case adc.IsCalibrated(info):
	case info.Detector == frame.Jungfrau:
		return fullADC, fullStages
	case darks < fullADC:
		return fullADC, noValue
	}
	return noValue, noValue
}

var nan = float32(math.NaN())

func isNaN(value float32) bool { return math.IsNaN(float64(value)) }

// Fits says whether the state can go on with such frames and settings.
func (s *State) Fits(info frame.Info, start Start) bool {
	want := newRule(info, start)
	want.Full, want.Dense = s.Full, s.Dense // which neither the drift of the levels nor the last stage must change
	return want == s.Rule
}

// Clone returns a copy.
func (s *State) Clone() *State {
	c := *s
	c.pixels, c.watches, c.shifts = slices.Clone(s.pixels), slices.Clone(s.watches), slices.Clone(s.shifts)
	c.sums, c.counts, c.probed = slices.Clone(s.sums), slices.Clone(s.counts), slices.Clone(s.probed)
	return &c
}

// Resume returns a copy for the next run, whose counts start anew. It also masks
// the pixels for which level is NaN.
func (s *State) Resume(level []float64) *State {
	next := s.Clone()
	next.Totals, next.Dense = Totals{trend: s.trend}, false
	for i, value := range level {
		p := next.pixels.load(s.at(i))
		if p.hot = min(p.masked, 1); math.IsNaN(value) {
			p = pixel{level: nan}
		}
		next.pixels.store(s.at(i), &p)
	}
	return next
}

// at returns the place in a padded plane of a pixel of a frame.
func (s *State) at(i int) int { return i/s.Shape.Cols*s.stride + i%s.Shape.Cols }

// Level returns each pixel's level in the frames' unit, with the shifts since the last renewal.
func (s *State) Level() []float64 {
	level, groups := hostmem.Large[float64](s.Shape.Pixels()), s.Groups.Count(s.Shape)
	moves := make([]groupMove, groups)
	for g := range moves {
		moves[g] = moveOf(s.shifts[:s.Phase*groups], g, groups, 0, nil)
	}
	down, across := s.Groups.Indices(s.Shape)
	parallel.Split(len(level), func(first, end int) {
		for y := ceilDiv(first, s.Shape.Cols); y < ceilDiv(end, s.Shape.Cols); y++ {
			for x, column := range across {
				at := y*s.stride + x
				level[y*s.Shape.Cols+x] = float64(s.inUnit(at, s.pixels.level(at)+moves[down[y]+column].gauge))
			}
		}
	})
	return level
}

// inUnit turns a level in keys into the frames' unit.
func (s *State) inUnit(at int, level float32) float32 {
	switch {
	case isNaN(level):
		return nan
	case s.base == nil:
		return level
	}
	return s.base[at] + float32((level-keyOfZero)*s.Unit)
}

// BrightPixels returns how many pixels were outside in three frames of four, on average over a run of so many.
func (s *State) BrightPixels(frames int) int {
	if epochs := (frames - s.Phase + Epoch - 1) / Epoch; epochs > 0 || s.Phase < probes {
		return int(s.bright) / max(1, epochs)
	}
	count := 0
	for at, counts := range s.counts {
		if !isNaN(s.pixels.level(at)) && 4*int(counts>>8) <= s.Phase {
			count++
		}
	}
	return count
}

// Hot returns the pixels that the run has recognised as hot, by their index in a frame.
func (s *State) Hot() []int {
	return parallel.Filter(s.pixels.count(), func(at int) (int, bool) {
		if s.pixels.flags(at).hot == 0 {
			return 0, false
		}
		return at/s.stride*s.Shape.Cols + at%s.stride, true
	})
}

// TypicalNoise returns that of the median pixel, in the frames' unit.
func (r Rule) TypicalNoise() float64 { return float64(r.Noise) * float64(r.unit()) }

// Measures returns a frame's mean level, but for a constant, its shift, and the
// variance of its groups' shifts about that, in the frames' unit. So many pixels are not masked.
func (r Rule) Measures(f Frame, pixels int) (level, shift, variance float64) {
	unit := float64(r.unit())
	return float64(f.Levels) * unit / float64(shiftScale*max(1, pixels)), float64(float64(f.Shift) * unit / shiftScale),
		float64(f.Spread) * unit * unit / float64(256*r.Groups.Count(r.Shape))
}

// planes are what a State's pixels come to in the present epoch.
type planes struct {
	reference []int16   // the level in whole keys, less keyOfZero
	fraction  []int16   // the rest of the level, scaled as a shift
	limit     []int16   // the distance within which a pixel is inside
	mean      []float32 // in the frames' unit, and NaN where masked
}

// publish derives the planes, and the totals of the epoch.
func (s *State) publish() planes {
	size := s.pixels.count()
	p := planes{hostmem.Large[int16](size), hostmem.Large[int16](size), hostmem.Large[int16](size), hostmem.Large[float32](size)}
	s.levels, s.hot = 0, 0
	for _, part := range parallel.Gather(size, func(first, end int) (t Totals) {
		for at := first; at < end; at++ {
			one := s.pixels.load(at)
			if isNaN(one.level) {
				p.limit[at], p.mean[at] = maskedLimit, nan
				continue
			}
			p.limit[at] = int16(min(quietSigmas*math.Sqrt(float64(one.variance)), widestLimit-1) + 1)
			t.hot += s.publishPixel(&p, &one, at)
			t.levels += shiftScale*int64(p.reference[at]) + int64(p.fraction[at])
		}
		return t
	}) {
		s.levels, s.hot = s.levels+part.levels, s.hot+part.hot
	}
	return p
}

// publishPixel returns 1 if the pixel is masked as hot.
func (s *State) publishPixel(into *planes, p *pixel, at int) (hot int64) {
	whole := int32(p.level + 0.5)
	into.reference[at], into.fraction[at], into.mean[at] = int16(whole-keyOfZero), int16((p.level-float32(whole))*shiftScale), s.inUnit(at, p.level)
	if p.masked > 0 && !s.KeepHot {
		into.mean[at], hot = nan, 1
	}
	return hot
}
