package follow

import "math"

// A group's rough shift comes from one pixel in sampleRatio, within these bounds.
const leastSamples, mostSamples, sampleRatio = 48, 256, 16

// sample is a pixel's place in a frame, and in a padded plane.
type sample struct{ pixel, at int32 }

// group mirrors Group in follow.cuh.
type group struct {
	first, end int32 // of its samples
	needs      int32 // quiet pixels, for a shift of its own
}

// layout says which pixels belong to which group.
type layout struct {
	down, across []int32 // a pixel's group is the sum of its row's and its column's
	edges        []int   // the columns at which groups begin, and the frame's width
	groups       []group
	samples      []sample
	unmasked     int // pixels
}

func (s *State) newLayout() layout {
	l := layout{groups: make([]group, s.Groups.Count(s.Shape))}
	l.down, l.across = s.Groups.Indices(s.Shape)
	tops, lefts := s.Groups.Edges(s.Shape)
	l.edges = lefts
	var members []int32
	for g := range l.groups {
		row, column := g/(len(lefts)-1), g%(len(lefts)-1)
		members = members[:0]
		for y := tops[row]; y < tops[row+1]; y++ {
			for at := y*s.stride + lefts[column]; at < y*s.stride+lefts[column+1]; at++ {
				if !isNaN(s.pixels.level(at)) {
					members = append(members, int32(at))
				}
			}
		}
		size, first := len(members), len(l.samples)
		count := min(size, max(leastSamples, min(size/sampleRatio, mostSamples)))
		if s.Shape.Pixels() < leastPixels {
			count = 0
		}
		for k := range count {
			// One from each equal share, at an irregular place, so that no column is favoured.
			from, to := k*size/count, (k+1)*size/count
			at := members[from+int(uint64(uint32(k)*0x9E3779B9)*uint64(to-from)>>32)]
			l.samples = append(l.samples, sample{at/int32(s.stride)*int32(s.Shape.Cols) + at%int32(s.stride), at})
		}
		l.groups[g] = group{int32(first), int32(len(l.samples)), int32(max(1, size/16, min(4, size/4)))}
		l.unmasked += size
	}
	return l
}

// Pixels returns the number of pixels that are not masked for good.
func (s *State) Pixels() (count int) {
	for at := range s.pixels.count() {
		if !isNaN(s.pixels.level(at)) {
			count++
		}
	}
	return count
}

// roughWindow returns how far the lower quartile of the noise lies below its
// mean, and the half-width of its peak, in keys.
func (r Rule) roughWindow() (lift, width int32) {
	return int32(math.Round(0.67 * float64(r.Noise))), int32(math.Ceil(2 * float64(r.Noise)))
}
