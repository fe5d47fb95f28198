package sum

import (
	"math"
	"slices"
	"sync"
)

// The pedestal takes whatever moves all quiet pixels together for an offset, and so also a test pulse. A signal only adds,
// and ends, but so may a step of the pedestal, and the lowest values of a common mode look like a floor. So the leaps from a steady
// floor are given back only if they form a train, with one height and one period.
const (
	// A leap is this many times the scatter of the floor.
	leapScatters = 6
	// A floor has so many frames at least, and one in floorRatio.
	leastFloor, floorRatio = 8, 16
	// leastLeap is in ADU.
	leastLeap = 0.25
	// The pulses of a train differ from their median by at most these shares, in height and in spacing. The latter allows for lost frames.
	heightSpread, periodSpread = 1.0 / 4, 1.0 / 8
)

// offset is what the pedestal has taken from a frame, beyond the darks.
type offset struct {
	adu      float64
	measured bool // in this frame, and not only in those before
}

// pulses returns how far each frame's offset lies above the floor, or 0.
func pulses(offsets []offset) []float64 {
	rises := make([]float64, len(offsets))
	var known []int
	lowest, highest := 0, math.Inf(-1)
	for i, o := range offsets {
		if !o.measured {
			continue
		} else if known, highest = append(known, i), max(highest, o.adu); o.adu < offsets[known[lowest]].adu {
			lowest = len(known) - 1
		}
	}
	for leap := leastLeap; len(known) > 0 && leap < highest-offsets[known[lowest]].adu; leap *= math.Sqrt2 {
		floor := floorOf(offsets, known, lowest, leap)
		if len(floor) >= max(leastFloor, len(known)/floorRatio) && leapScatters*scatterOf(offsets, floor) <= leap {
			if measureRises(rises, offsets, floor, leap); isTrain(rises) {
				break
			}
			clear(rises)
		}
	}
	return rises
}

func isTrain(rises []float64) bool {
	var heights, periods []float64
	start := -1
	for i, rise := range rises {
		if rise == 0 {
			continue
		} else if heights = append(heights, rise); i == 0 || rises[i-1] > 0 {
			continue
		} else if start >= 0 {
			periods = append(periods, float64(i-start))
		}
		start = i
	}
	// More than half of the periods have to agree, and at least three.
	return 4*nearMedian(heights, heightSpread) >= 3*len(heights) && 2*nearMedian(periods, periodSpread) >= len(periods)+3
}

// nearMedian counts the values within a share of their median.
func nearMedian(values []float64, share float64) (count int) {
	slices.Sort(values)
	for _, value := range values {
		if median := values[len(values)/2]; math.Abs(value-median) <= share*median {
			count++
		}
	}
	return count
}

// floorOf returns the frames that are reached from the lowest, in both directions, without a leap upwards.
func floorOf(offsets []offset, known []int, lowest int, leap float64) (floor []int) {
	walk := func(step int) {
		for k, level := lowest+step, offsets[known[lowest]].adu; k >= 0 && k < len(known); k += step {
			if adu := offsets[known[k]].adu; adu-level <= leap {
				floor, level = append(floor, known[k]), adu
			}
		}
	}
	walk(-1)
	slices.Reverse(floor)
	floor = append(floor, known[lowest])
	walk(1)
	return floor
}

// scatterOf goes by the differences from frame to frame, so that a drift adds little.
func scatterOf(offsets []offset, floor []int) float64 {
	var squares float64
	for k, i := range floor[1:] {
		step := offsets[i].adu - offsets[floor[k]].adu
		squares += float64(step * step)
	}
	return math.Sqrt(squares / float64(2*(len(floor)-1)))
}

// measureRises takes a stretch at either end for a step of the pedestal, unless one as long has been seen to end.
func measureRises(rises []float64, offsets []offset, floor []int, leap float64) {
	fill := func(first, end int, from, to float64) {
		for i := first; i < end; i++ {
			if rise := offsets[i].adu - (from + (to-from)*float64(i-first+1)/float64(end-first+1)); rise > leap {
				rises[i] = rise
			}
		}
	}
	longest := 0
	for k, i := range floor[1:] {
		if length := i - floor[k] - 1; length <= blockFrames {
			fill(floor[k]+1, i, offsets[floor[k]].adu, offsets[i].adu)
			if slices.ContainsFunc(rises[floor[k]:i], func(rise float64) bool { return rise > 0 }) {
				longest = max(longest, length)
			}
		}
	}
	if first := floor[0]; first <= longest {
		fill(0, first, offsets[first].adu, offsets[first].adu)
	}
	if last := floor[len(floor)-1]; len(offsets)-last-1 <= longest {
		fill(last+1, len(offsets), offsets[last].adu, offsets[last].adu)
	}
}

// lift is the even signal of a group's frames.
type lift struct{ adu, frames float64 }

// lifted adds a frame to the lifts of the groups.
func (s *series) lifted(lifts []lift, r *row, rise float64) []lift {
	if !s.follows || r.group < 0 || s.NoImages {
		return lifts
	}
	lifts = reaching(lifts, r.group)
	lifts[r.group] = lift{lifts[r.group].adu + rise, lifts[r.group].frames + 1}
	return lifts
}

// restore gives an image its even signal back, in multiples of the quantum.
func (s *Summer) restore(im Image, l lift) {
	for pixel := 0; l.adu != 0 && pixel < len(im.Real); pixel++ {
		value := l.adu * s.series.perADU[pixel]
		if im.Absent != nil {
			value *= 1 - float64(im.Absent[pixel])/l.frames
		}
		im.Real[pixel] += float64(math.Round(value/s.rule.Quantum) * s.rule.Quantum)
	}
}

// queue passes the frames' offsets from one step of the pipeline to a later one.
type queue struct {
	mutex  sync.Mutex
	values []offset
}

func (q *queue) push(value offset) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.values = append(q.values, value)
}

func (q *queue) pop() (value offset) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	value, q.values = q.values[0], q.values[1:]
	return value
}
