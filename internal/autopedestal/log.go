package autopedestal

import (
	"math"

	"github.com/sluice-xray/sluice/internal/kernel/follow"
	"github.com/sluice-xray/sluice/pedestal"
)

const (
	// mostPoints bounds the curve of the shift. When it is full, each point takes twice the frames.
	mostPoints = 128
	// The offset and the drift are means over so many frames at the run's ends.
	endFrames = follow.Epoch
)

// log sums up the frames of a run, in memory that does not grow with it.
type log struct {
	rule   follow.Rule
	pixels int

	frames, followed, bright int
	hotValues                int64
	zero                     float64 // the mean level of the darks, or NaN before the first frame
	firstSum                 float64
	last                     [endFrames]float64 // a ring of the shifts that were measured
	squares                  float64            // the sum of the variances of the common mode

	points      []float64 // sums
	pointFrames int
}

func newLog(s *follow.State, zero float64) log {
	return log{zero: zero, rule: s.Rule, pixels: s.Pixels(), pointFrames: 1, points: make([]float64, 0, mostPoints)}
}

func (l *log) add(f follow.Frame) {
	level, shift, variance := l.rule.Measures(f, l.pixels)
	if math.IsNaN(l.zero) {
		l.zero = level
	}
	shift += level - l.zero
	switch f.Status {
	case follow.Bright:
		l.bright++
	case follow.Followed:
		if l.followed < endFrames {
			l.firstSum += shift
		}
		if l.followed > 0 {
			step := shift - l.last[(l.followed-1)%endFrames]
			variance += float64(step * step / 2)
		}
		l.last[l.followed%endFrames], l.squares = shift, l.squares+variance
		l.followed++
	}

	if l.frames == mostPoints*l.pointFrames {
		for i := range mostPoints / 2 {
			l.points[i] = l.points[2*i] + l.points[2*i+1]
		}
		l.points, l.pointFrames = l.points[:mostPoints/2], 2*l.pointFrames
	}
	if l.frames%l.pointFrames == 0 {
		l.points = append(l.points, 0)
	}
	l.points[len(l.points)-1] += shift
	l.frames, l.hotValues = l.frames+1, l.hotValues+f.Hot
}

func (l *log) corrections() *pedestal.Corrections {
	c := &pedestal.Corrections{Frames: l.frames, Hot: []pedestal.Pixel{}, BrightFrames: l.bright, HotValues: l.hotValues, ShiftFrames: l.pointFrames, Shift: []float64{}}
	// Figures have as many decimals as resolve a hundredth of the noise.
	scale := 100.0
	for l.rule.TypicalNoise()*scale < 100 {
		scale *= 10
	}
	rounded := func(value float64) float64 { return math.Round(value*scale)/scale + 0 }
	for i, sum := range l.points {
		c.Shift = append(c.Shift, rounded(sum/float64(min(l.pointFrames, l.frames-i*l.pointFrames))))
	}
	if ends := min(l.followed, endFrames); ends > 0 {
		var lastSum float64
		for _, shift := range l.last {
			lastSum += shift
		}
		c.Offset, c.Drift = rounded(l.firstSum/float64(ends)), rounded((lastSum-l.firstSum)/float64(ends))
		c.CommonModeRMS = rounded(math.Sqrt(l.squares / float64(l.followed)))
	}
	return c
}
