package follow

import (
	"math"

	"github.com/sluice-xray/sluice/internal/base/parallel"
)

// A group's rough shift comes from one pixel in sampleRatio, within these bounds.
const leastSamples, mostSamples, sampleRatio = 48, 256, 16

// leastGroup is the fewest pixels that have a shift of their own, which in fewer could be a photon.
// An ROI or a mask may leave a group so few.
const leastGroup = 8

// sample is a pixel's place in a frame, and in a padded plane.
type sample struct{ pixel, at int32 }

// group mirrors Group in follow.cuh.
type group struct {
	first, end int32 // of its samples
	size       int32 // its pixels that are not masked
	needs      int32 // quiet pixels, for a shift of its own
}

// layout says which pixels belong to which group.
type layout struct {
	down, across []int32 // a pixel's group is the sum of its row's and its column's
	edges        []int   // the columns at which groups begin, and the frame's width
	tops         []int   // likewise, the rows
	groups       []group
	samples      []sample
	unmasked     int // pixels
}

func (s *State) newLayout() layout {
	l := layout{groups: make([]group, s.Groups.Count(s.Shape))}
	l.down, l.across = s.Groups.Indices(s.Shape)
	tops, lefts := s.Groups.Edges(s.Shape)
	l.tops, l.edges = tops, lefts
	members := make([]int32, 0, min(s.Groups.Pixels(), s.Shape.Pixels()))
	present := make([]bool, s.pixels.count())
	parallel.Split(len(present), func(first, end int) {
		for at := first; at < end; at++ {
			present[at] = !isNaN(s.pixels.level(at))
		}
	})
	for g := range l.groups {
		row, column := g/(len(lefts)-1), g%(len(lefts)-1)
		members = members[:0]
		for y := tops[row]; y < tops[row+1]; y++ {
			for at := y*s.stride + lefts[column]; at < y*s.stride+lefts[column+1]; at++ {
				if present[at] {
					members = append(members, int32(at))
				}
			}
		}
		size, first := len(members), len(l.samples)
		count := min(size, max(leastSamples, min(size/sampleRatio, mostSamples)))
		needs := max(1, size/16, min(4, size/4))
		if s.Shape.Pixels() < leastPixels {
			count = 0
		} else if size < leastGroup && len(l.groups) > 1 {
			count, needs = 0, math.MaxInt32
		}
		for k := range count {
			// One from each equal share, at an irregular place, so that no column is favoured.
			from, to := k*size/count, (k+1)*size/count
			at := members[from+int(uint64(uint32(k)*0x9E3779B9)*uint64(to-from)>>32)]
			l.samples = append(l.samples, sample{at/int32(s.stride)*int32(s.Shape.Cols) + at%int32(s.stride), at})
		}
		l.groups[g] = group{int32(first), int32(len(l.samples)), int32(size), int32(needs)}
		l.unmasked += size
	}
	return l
}

// sumFractions sums a row of groups' fractions. A shift has to allow for them, or it would
// jump whenever a level passed a whole key, and the pedestals of shards would never meet.
func (l *layout) sumFractions(sums []int64, band int, fraction []int16, stride int) {
	sums = sums[band*(len(l.edges)-1):][:len(l.edges)-1]
	clear(sums)
	for y := l.tops[band]; y < l.tops[band+1]; y++ {
		for g := range sums {
			sum := 0
			for _, one := range fraction[y*stride:][l.edges[g]:l.edges[g+1]] {
				sum += int(one)
			}
			sums[g] += int64(sum)
		}
	}
}

// fractionsOf returns the sums of all groups.
func (l *layout) fractionsOf(fraction []int16, stride int) []int64 {
	sums := make([]int64, len(l.groups))
	for band := range l.tops[1:] {
		l.sumFractions(sums, band, fraction, stride)
	}
	return sums
}

// Pixels returns the number of pixels that are not masked for good.
func (s *State) Pixels() int {
	return parallel.Count(s.pixels.count(), func(at int) bool { return !isNaN(s.pixels.level(at)) })
}

// roughWindow returns how far the lower quartile of the noise lies below its
// mean, and the half-width of its peak, in keys.
func (r Rule) roughWindow() (lift, width int32) {
	return int32(math.Round(0.67 * float64(r.Noise))), int32(math.Ceil(2 * float64(r.Noise)))
}
