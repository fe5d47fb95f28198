package follow

import "math"

// A pixel that is outside more often than its neighbours is watched. It is hot if
// its neighbours take no part, for photons would share their charge with them.
// watch.cuh repeats these constants.
const (
	watchEpochs = 8  // after it last stood out
	maskEpochs  = 64 // after it was last found hot; shards settle for longer
	leastExcess = 0.6
	// A verdict needs so many lone firings and as many calm frames, or else manyFirings.
	leastFirings, manyFirings = 28, 200
	// A third restart within some 32 epochs makes a pixel hot: it switches between levels.
	jumpWeight, mostJumps = 32, 64
)

// watch counts a watched pixel's frames. It mirrors Watch in follow.cuh.
type watch struct {
	alone, together int32 // it was outside, without and with one of its four neighbours
	calm, beside    int32 // it was inside, likewise
	sides, corners  int32 // how often those four were outside, and those diagonal to it
	joinedCorners   int32 // the times that one of the two between was outside with a corner
	spill, rest     int32 // the sum of the neighbours' distances when it was alone, and when it was calm
}

// watchFrame adds a frame to the watches of a member's pixels.
func (m *member) watchFrame(keys []uint16, shifts []shift) {
	largest, _, _ := m.keyRange()
	look := func(x, y int) (d int32, outside bool) {
		at := y*m.stride + x
		if x < 0 || x >= m.Shape.Cols || y < 0 || y >= m.Shape.Rows || m.limit[at] == maskedLimit {
			return 0, false
		}
		d = distance(keys[y*m.Shape.Cols+x], m.reference[at], wholeKeys(shifts[m.down[y]+m.across[x]].applied))
		return d, max(d, -d) > int32(m.limit[at])
	}
	for _, at := range m.watchList {
		x, y := int(at)%m.stride, int(at)/m.stride
		if shifts[m.down[y]+m.across[x]].measured == 0 || uint32(keys[y*m.Shape.Cols+x]) > largest {
			continue
		}
		w, spill, joined := &m.watches[at], int32(0), false
		var sides [4]bool // to the left, right, above and below
		for k, step := range [...][2]int{{-1, 0}, {1, 0}, {0, -1}, {0, 1}} {
			var d int32
			if d, sides[k] = look(x+step[0], y+step[1]); sides[k] {
				joined, w.sides = true, w.sides+1
			}
			spill += d
		}
		for k := range 4 {
			column, row := mirrored(x, k%2*2-1, m.Shape.Cols), mirrored(y, k/2*2-1, m.Shape.Rows)
			if _, outside := look(column, row); outside {
				if w.corners++; sides[(column-x+1)/2] || sides[2+(row-y+1)/2] {
					w.joinedCorners++
				}
			}
		}
		switch _, fired := look(x, y); {
		case fired && joined:
			w.together++
		case fired:
			w.alone, w.spill = w.alone+1, w.spill+spill
		case joined:
			w.beside++
		default:
			w.calm, w.rest = w.calm+1, w.rest+spill
		}
	}
}

// mirrored takes a step the other way at the frame's edge.
func mirrored(at, step, length int) int {
	if at+step < 0 || at+step >= length {
		return at - step
	}
	return at + step
}

// shares says whether the neighbours take part, with a margin of so many errors.
// Noise is in keys.
func (w *watch) shares(noise, errors float32) bool {
	alone := float32(w.alone)
	spill, variance := float32(w.spill), alone
	if w.calm >= leastFirings {
		// The neighbours of a pixel that fires often are seldom quiet, so their levels may be off.
		ratio := alone / float32(w.calm)
		spill, variance = spill-float32(ratio*float32(w.rest)), alone+float32(ratio*alone)
	}
	// The sum of four neighbours has twice the noise of one.
	if spill > noise*(float32(0.4*alone)+float32(2*errors*float32(math.Sqrt(float64(variance))))) {
		return true
	}
	if w.calm < leastFirings {
		return w.together > 2*w.alone
	}
	// With a small charge cloud, a neighbour gets either nothing or enough to be outside.
	// Chance and the light all around explain some of that.
	explained := float32(alone*float32(w.beside))/float32(w.calm) + float32(0.25*float32(w.corners))
	return float32(w.together) > explained+float32(0.1*alone)+float32(errors*float32(math.Sqrt(float64(explained+4))))
}

// isTelling says whether light would have shown as sharing. In a sensor with a small charge
// cloud, a spot of a pixel's width hardly does. So the pixel has to fire about three times as
// often as its neighbours, unless an even light around it shows that the cloud is large.
func (w *watch) isTelling() bool {
	if fired := w.alone + w.together; 4*fired >= 3*w.sides || 20*fired >= 11*w.sides && w.alone >= 3*leastFirings {
		return true
	}
	// A corner is joined by chance unless both pixels between are inside.
	bothInside := float32(math.Sqrt(float64(float32(w.calm) / float32(max(1, w.calm+w.beside)))))
	return 20*w.sides < 23*w.corners && w.corners >= leastFirings && float32(w.corners-w.joinedCorners) < 0.45*bothInside*float32(w.corners)
}

func (w *watch) isConclusive() bool {
	return w.alone >= manyFirings || w.alone >= leastFirings && w.calm >= leastFirings
}

// The margins of shares: to keep a pixel from being masked, and to lift a mask.
const maskMargin, unmaskMargin = 1.5, 5

// noteRestart takes whether the pixel was outside for the whole epoch.
func (p *pixel) noteRestart(throughout bool) {
	if p.jumps = min(p.jumps, 255-jumpWeight) + jumpWeight; p.jumps > mostJumps {
		p.masked, p.hot = maskEpochs, 1
	} else if throughout && p.masked > maskEpochs-watchEpochs && p.jumps == jumpWeight && p.watched > 0 {
		p.masked, p.hot = 0, 0 // it had only moved
	}
}

// judge ends an epoch in which the pixel and its neighbours were outside so many times.
func (p *pixel) judge(w *watch, own, around, noise float32, moved bool) {
	now := own - around
	p.excess += float32(0.125 * (now - p.excess))
	p.jumps, p.masked = p.jumps-min(p.jumps, 1), p.masked-min(p.masked, 1)
	if p.watched > 0 {
		p.watched--
		switch {
		case moved || p.watched == 0:
			*w = watch{}
		case !w.isConclusive():
		case !w.shares(noise, maskMargin):
			if p.excess > leastExcess && w.isTelling() {
				p.masked, p.hot = maskEpochs, 1
			}
		case w.shares(noise, unmaskMargin) && p.jumps == 0:
			p.masked = 0
		}
		if w.alone+w.together+w.calm+w.beside > 64*Epoch {
			*w = watch{w.alone / 2, w.together / 2, w.calm / 2, w.beside / 2, w.sides / 2, w.corners / 2, w.joinedCorners / 2, w.spill / 2, w.rest / 2}
		}
	}
	// Both bounds lie beyond what the counting noise of an even light gives.
	sudden, lasting := now-4, p.excess-leastExcess
	if sudden > 0 && sudden*sudden > 6*around || lasting > 0 && lasting*lasting > 0.6*around {
		p.watched = watchEpochs
	}
}
