package follow

import (
	"sync/atomic"

	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// blockRows returns how many rows go through a chunk's frames together, so that
// their planes stay in the cache. A column's sum over them fits 16 bits.
func (c *CPU) blockRows() int { return min(max(1<<15/c.stride, 8), Epoch) }

// tallyBlock adds the quiet pixels of some rows of a frame to their own sums and to their groups'.
func (m *member) tallyBlock(keys []uint16, phase, top, bottom int) {
	shifts, stride := m.shiftsAt(phase), m.stride
	_, full, fullStaged := m.keyRange()
	// The row before y has its neighbours once y has its marks.
	above, beside, below, previous, current := m.loud[0], m.loud[1], m.loud[2], m.distances[0], m.distances[1]
	if top == 0 {
		clear(below)
	}
	m.rough.forget()
	for y := max(top-1, 0); y <= bottom; y++ {
		above, beside, below, previous, current = beside, below, above, current, previous
		if y < m.Shape.Rows {
			if m.rough.row != m.down[y] {
				m.rough.fill(&m.layout, y, shifts, func(s *shift) int16 { return int16(s.rough) })
			}
			row := paddedRow(keys, y, m.Shape.Cols, m.keyRow)
			saturated := m.deviate(current, below[margin:], row, m.reference[y*stride:], m.limit[y*stride:], m.rough.values, m.rough.wrap, full, fullStaged)
			if (saturated || phase >= Epoch-probes) && y >= top && y < bottom {
				m.noteRow(row, phase, y, saturated)
			}
		} else {
			clear(below)
		}
		if y := y - 1; y >= top {
			first := y * stride
			m.tally(previous, above, beside, below, m.limit[first:], m.sums[first:], m.counts[first:], m.columnSums, m.columnCounts)
			if m.survey != nil {
				m.surveyRow(previous, y)
			}
			if y+1 == bottom || m.down[y+1] != m.down[y] {
				m.flushColumns(shifts[m.down[y]:])
			}
		}
	}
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

// resolve decides the shifts of a frame. A group with few quiet pixels takes the frame's.
func (c *CPU) resolve(shifts []shift) (f Frame) {
	var all, quiet, sum, sampled int64
	for g := range shifts {
		s := &shifts[g]
		all, sampled = all+int64(s.quiet), sampled+int64(s.sampled)
		if s.quiet >= c.groups[g].needs {
			quiet, sum = quiet+int64(s.quiet), sum+s.scaledSum()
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
		if s.quiet >= c.groups[g].needs {
			s.applied, s.measured = int32(s.scaledSum()/int64(s.quiet)), 1
		}
		apart := int64(s.applied-f.Shift) / 16
		f.Spread += apart * apart
	}
	return f
}

// scaledSum is the sum of the quiet pixels' distances from their references.
func (s *shift) scaledSum() int64 { return shiftScale * (int64(s.rough)*int64(s.quiet) + s.sum) }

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
