package follow

import (
	"sync/atomic"

	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// blockRows returns how many rows go through a chunk's frames together, so that
// their planes stay in the cache. A column's sum over them fits 16 bits.
func (c *CPU) blockRows() int { return min(max(1<<14/c.stride, 8), Epoch) }

// runEnd returns where a row's groups end, or else at a bound.
func (l *layout) runEnd(y, bound int) int {
	return min(l.tops[int(l.down[y])/(len(l.edges)-1)+1], bound)
}

// tallyBlock adds the quiet pixels of some rows of a frame to their own sums and to their groups'.
// The lines of distances and marks start with the row above.
func (m *member) tallyBlock(keys []uint16, phase, top, bottom int) {
	shifts, stride, pitch := m.shiftsAt(phase), m.stride, m.stride+2*margin
	if top == 0 {
		clear(m.loud[:pitch])
	}
	if bottom == m.Shape.Rows {
		clear(m.loud[(bottom-top+1)*pitch:][:pitch])
	}
	saturated := m.deviateBlock(keys, shifts, top, min(bottom+1, m.Shape.Rows))
	for y := top; y < bottom && (saturated || phase >= Epoch-probes); y++ {
		m.noteRow(keys[y*m.Shape.Cols:], phase, y, saturated)
	}
	for y, end := top, 0; y < bottom; y = end {
		end = m.runEnd(y, bottom)
		quiet, first := m.distances[(y-top+1)*stride:], y*stride
		m.tally(quiet, m.loud[(y-top)*pitch:], m.limit[first:], m.sums[first:], m.counts[first:], m.columnSums, m.columnCounts, end-y, stride)
		for row := y; m.survey != nil && row < end; row++ {
			m.surveyRow(quiet[(row-y)*stride:][:stride], row)
		}
		m.flushColumns(shifts[m.down[y]:])
	}
}

func (m *member) deviateBlock(keys []uint16, shifts []shift, top, bound int) (saturated bool) {
	cols, stride := m.Shape.Cols, m.stride
	_, full, fullStaged := m.keyRange()
	for y, end := max(top-1, 0), 0; y < bound; y = end {
		m.rough.fill(&m.layout, y, shifts, func(s *shift) int16 { return s.rough })
		// The padding of the last rows would lie past the frame.
		rows := keys[y*cols:]
		if end = m.runEnd(y, min(bound, m.Shape.Rows-(stride-1)/cols)); end <= y {
			rows, end = paddedRow(keys, y, cols, m.keyRow), y+1
		}
		line := y - top + 1
		saturated = m.deviate(m.distances[line*stride:], m.loud[line*(stride+2*margin):], rows, m.reference[y*stride:], m.limit[y*stride:],
			m.rough.values, end-y, cols, stride, m.rough.wrap, full, fullStaged) || saturated
	}
	return saturated
}

// noteRow keeps a row of a probe, and counts the saturated values if there may be any.
func (m *member) noteRow(keys []uint16, phase, y int, saturated bool) {
	if probe := phase - (Epoch - probes); probe >= 0 && m.survey == nil {
		copy(m.probed[probe*len(m.sums)+y*m.stride:], keys[:m.Shape.Cols])
	}
	if !saturated {
		return
	}
	_, full, fullStaged := m.keyRange()
	for x, key := range keys[:m.Shape.Cols] {
		if saturates(key, full, fullStaged) && !isNaN(m.mean[y*m.stride+x]) {
			m.own.Saturated++
		}
	}
}

// flushColumns moves the columns' sums to a row of groups.
func (m *member) flushColumns(shifts []shift) {
	for g, right := range m.edges[1:] {
		var sum, quiet int
		left := m.edges[g]
		if whole := (right - left) / simd.WideLanes * simd.WideLanes; whole > 0 {
			sum, quiet = m.total(m.columnSums[left:left+whole], m.columnCounts[left:])
			left += whole
		}
		for x := left; x < right; x++ {
			sum, quiet = sum+int(m.columnSums[x]), quiet+int(m.columnCounts[x])
		}
		if s := &shifts[g]; len(m.members) == 1 {
			s.sum, s.quiet = s.sum+int64(sum), s.quiet+int32(quiet)
		} else {
			atomic.AddInt64(&s.sum, int64(sum))
			atomic.AddInt32(&s.quiet, int32(quiet))
		}
	}
	clear(m.columnSums)
	clear(m.columnCounts)
}

// evidence is the number of quiet pixels, in which those under strong light count for more.
func (s *shift) evidence() int64 {
	if s.sampled&strongLight != 0 {
		return denseRatio * int64(s.quiet)
	}
	return int64(s.quiet)
}

// isOwn says whether a group has enough quiet pixels for a shift of its own.
func (s *shift) isOwn(needs int32) bool {
	return s.evidence() >= int64(needs) && s.quiet >= min(needs, 4)
}

// resolve decides the shifts of a frame. A group with few quiet pixels takes the frame's.
func (c *CPU) resolve(shifts []shift) (f Frame) {
	var all, quiet, sum, sampled int64
	for g := range shifts {
		s := &shifts[g]
		all, sampled = all+s.evidence(), sampled+int64(s.sampled&^strongLight)
		if s.isOwn(c.groups[g].needs) {
			quiet, sum = quiet+int64(s.quiet), sum+c.scaledSum(s, g)
		}
	}
	if quiet == 0 || brightRatio*all < int64(c.unmasked) {
		if f.Status = Bright; 2*sampled <= int64(len(c.samples)) {
			f.Status = Empty
		}
		return f
	}
	f.Shift = int32(sum / quiet)
	for g := range shifts {
		s := &shifts[g]
		s.applied, s.measured = f.Shift, -1
		if s.isOwn(c.groups[g].needs) {
			s.applied, s.measured = int32(c.scaledSum(s, g)/int64(s.quiet)), 1
		}
		apart := int64(s.applied-f.Shift) / 16
		f.Spread += apart * apart
	}
	return f
}

// scaledSum is the sum of the quiet pixels' distances from their levels.
func (c *CPU) scaledSum(s *shift, g int) int64 {
	return shiftScale*s.sum + int64(s.quiet)*(shiftScale*int64(s.rough)-c.fractions[g]/int64(c.groups[g].size))
}

// groupLine holds a value of each column's group, for one row of groups.
type groupLine[T int16 | float32] struct {
	values []T
	wrap   int   // what a kernel masks its column with: one vector serves a row that is one group
	row    int32 // the first group of the row that it holds
}

func newGroupLine[T int16 | float32](l *layout, stride int) groupLine[T] {
	if len(l.edges) == 2 {
		return groupLine[T]{values: unsafeslice.Aligned[T](wideKeys), wrap: wideKeys - 1}
	}
	return groupLine[T]{values: unsafeslice.Aligned[T](stride), wrap: -1}
}

func (line *groupLine[T]) forget() { line.row = -1 }

func (line *groupLine[T]) fill(l *layout, y int, shifts []shift, value func(*shift) T) {
	line.row = l.down[y]
	for g, right := range l.edges[1:] {
		v, part := value(&shifts[int(line.row)+g]), line.values
		if line.wrap < 0 {
			part = part[l.edges[g]:right]
		}
		for x := range part {
			part[x] = v
		}
	}
}

// paddedRow returns a row of a frame, with anything in its padding.
func paddedRow[T uint16 | float32](frame []T, y, cols int, scratch []T) []T {
	row := frame[y*cols:]
	if len(row) < len(scratch) {
		copy(scratch, row)
		return scratch
	}
	return row[:len(scratch)]
}
