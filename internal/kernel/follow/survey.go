package follow

import (
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/robust"
)

// Survey measures the quiet values of some frames about a pedestal that stands still.
type Survey struct {
	cpu     *CPU
	squares []int32 // through the epoch
	tallies []pixelTally
	frames  []Frame
	shifted bool // false if the frames are too small for shifts

	// Over the groups and frames with a shift of their own, by their quiet pixels.
	weight, residuals float64
}

type pixelTally struct {
	quiet, outside int32
	sum, squares   int64
	cubes          int64   // in the rows that have them
	gauge          float32 // the sum of the groups' moves, one for each quiet value
	residual       float32 // likewise
}

// NewSurvey returns a survey for a team. It also watches some pixels.
func NewSurvey(info frame.Info, start Start, watched []int, team *parallel.Team, plain bool) *Survey {
	state := NewState(info, start)
	for _, i := range watched {
		p := state.pixels.load(state.at(i))
		p.watched = 1
		state.pixels.store(state.at(i), &p)
	}
	s := &Survey{squares: hostmem.Large[int32](state.pixels.count()), tallies: make([]pixelTally, state.pixels.count())}
	s.cpu = NewCPU(Run{state, func(f Frame) { s.frames = append(s.frames, f) }}, team, plain)
	s.cpu.survey, s.shifted, state.Deadband = s, state.Deadband == 0, 0
	return s
}

// Add takes a batch. Every member of the team calls it.
func (s *Survey) Add(member int, batch frame.Batch) { s.cpu.Each(member, batch.Pixels, nil) }

// momentRows is how many rows apart the third moment is taken.
const momentRows = 16

func (m *member) surveyRow(quiet []int16, y int) {
	m.addSquares(m.survey.squares[y*m.stride:][:m.stride], quiet)
	if y%momentRows == m.Shape.Rows/2%momentRows {
		for x, d := range quiet {
			m.survey.tallies[y*m.stride+x].cubes += int64(d) * int64(d) * int64(d)
		}
	}
}

// foldSurvey moves the sums of an epoch of so many frames into the tallies.
func (m *member) foldSurvey(index, frames int) {
	s := m.survey
	for y := m.top; y < m.bottom; y++ {
		for x, column := range m.across {
			at, move := y*m.stride+x, m.moves[m.down[y]+column]
			t, quiet := &s.tallies[at], quietOf(m.counts[at])
			t.outside += outsideOf(m.counts[at]) - int32(Epoch-frames)
			if move.usable != 0 {
				t.quiet, t.sum, t.squares = t.quiet+quiet, t.sum+int64(m.sums[at]), t.squares+int64(s.squares[at])
				t.gauge, t.residual = t.gauge+float32(float32(quiet)*move.gauge), t.residual+float32(float32(quiet)*move.residual)
			}
			s.squares[at] = 0
		}
	}
	for i := 0; index == 0 && s.shifted && i < frames*len(m.groups); i++ {
		if one := &m.shifts[i]; one.measured > 0 {
			apart := float64(float64(one.applied)/shiftScale) - float64(one.rough) - float64(m.moves[i%len(m.groups)].residual)
			s.weight, s.residuals = s.weight+float64(one.quiet), s.residuals+float64(float64(one.quiet)*apart*apart)
		}
	}
}

// Findings are what a survey saw, in the frames' unit and in row-major planes.
type Findings struct {
	// Level and Variance are those of a pixel's quiet values, or NaN without enough of them.
	Level, Variance []float64
	Quiet, Outside  []int32 // frames
	// QuietShare is the share of the values that were quiet, in the frames that are not Empty.
	QuietShare float64
	Skewness   float64 // of the median pixel's quiet values
	// FrameWander is σ of the frames' shifts, and GroupWander that of the groups' about them.
	FrameWander, GroupWander float64
}

// keptVariance is the share of a Gaussian's variance that is left within quietSigmas.
const keptVariance = 0.9939

// Finish returns the findings.
func (s *Survey) Finish() Findings {
	c := s.cpu
	for g := range c.moves {
		c.moves[g] = moveOf(c.shifts[:c.Phase*len(c.moves)], g, len(c.moves), 0, nil)
	}
	c.team.Run(func(index int) { c.members[index].foldSurvey(index, c.Phase) })

	pixels, unit := c.Shape.Pixels(), float64(c.unit())
	f := Findings{Level: make([]float64, pixels), Variance: make([]float64, pixels), Quiet: make([]int32, pixels), Outside: make([]int32, pixels)}
	var quiet float64
	var skews []float64
	for y := range c.Shape.Rows {
		for x := range c.Shape.Cols {
			i, at := y*c.Shape.Cols+x, y*c.stride+x
			t := &s.tallies[at]
			n := float64(t.quiet)
			f.Level[i], f.Variance[i], f.Quiet[i], f.Outside[i], quiet = math.NaN(), math.NaN(), t.quiet, t.outside, quiet+n
			if y%momentRows == c.Shape.Rows/2%momentRows {
				skews = append(skews, t.skewness())
			}
			if t.quiet < 2 {
				continue
			}
			mean := float64(t.sum) / n
			f.Level[i] = float64(c.reference[at]) + keyOfZero + mean + (float64(t.gauge)-float64(t.residual))/n
			if c.base != nil {
				f.Level[i] = float64(c.base[at]) + float64((f.Level[i]-keyOfZero)*unit)
			}
			spread := (float64(t.squares)-float64(mean*float64(t.sum)))/(n-1) - s.residuals/max(s.weight, 1)
			f.Variance[i] = max(spread, 0) * unit * unit / keptVariance
		}
	}
	f.Skewness = robust.RoughMedian(skews)
	s.describeFrames(&f, quiet)
	return f
}

// skewness is NaN without values that differ.
func (t *pixelTally) skewness() float64 {
	n := float64(t.quiet)
	mean, squares, cubes := float64(t.sum)/n, float64(t.squares)/n, float64(t.cubes)/n
	variance := squares - float64(mean*mean)
	return (cubes - float64(3*mean*variance) - float64(mean*mean*mean)) / (variance * math.Sqrt(variance))
}

func (s *Survey) describeFrames(f *Findings, quiet float64) {
	var steps, variances []float64
	frames, last := 0, math.NaN()
	for _, one := range s.frames {
		if one.Status != Empty {
			frames++
		}
		if _, shift, variance := s.cpu.Measures(one, 1); one.Status == Followed && s.shifted {
			steps, variances, last = append(steps, math.Abs(shift-last)), append(variances, variance), shift
		}
	}
	f.QuietShare = 1
	if values := frames * s.cpu.unmasked; values > 0 {
		f.QuietShare = quiet / float64(values)
	}
	// The median step from frame to frame ignores a drift and a jump. For a Gaussian it is 0.954 σ.
	f.FrameWander, f.GroupWander = robust.RoughMedian(steps)/0.954, math.Sqrt(robust.RoughMedian(variances))
}

// Verdict says of a watched pixel how often it fired alone, whether its neighbours take part,
// and whether light would have shown so.
func (s *Survey) Verdict(i int) (alone, together int, shares, telling bool) {
	w := &s.cpu.watches[s.cpu.at(i)]
	return int(w.alone), int(w.together), w.shares(s.cpu.Noise, 2*maskMargin), w.isTelling()
}
