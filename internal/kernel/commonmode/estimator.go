package commonmode

import (
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/simd"
)

// Estimator finds the shifts of one frame after another, with a team. Members
// call SetRow for the rows between them, then all call Measure, and then any
// may read Shift until its next Measure.
type Estimator struct {
	Order
	shape, group frame.Shape
	stride       int
	team         *parallel.Team
	keys         []int16     // a padded row for each row of the frame
	shifts       []float32   // a padded row for each row of groups
	gathered     [][]int16   // each member's current group
	values       [][]float32 // each member's current row
}

// NewEstimator returns an estimator for groups from Group.
func NewEstimator(shape, group frame.Shape, members *parallel.Team, plain bool) *Estimator {
	e := &Estimator{Order: NewOrder(plain), shape: shape, group: group, stride: simd.Padded(shape.Cols), team: members}
	e.keys = make([]int16, shape.Rows*e.stride)
	e.shifts = make([]float32, ceilDiv(shape.Rows, group.Rows)*e.stride)
	e.gathered, e.values = make([][]int16, members.Size()), make([][]float32, members.Size())
	return e
}

// SetRow takes the values of a padded row, with -0 for an absent pixel.
func (e *Estimator) SetRow(y int, values []float32) {
	e.quantise(e.keys[y*e.stride:][:e.stride], values[:e.stride])
}

// Shift returns what to subtract from each pixel of a padded row.
func (e *Estimator) Shift(y int) []float32 { return e.shifts[y/e.group.Rows*e.stride:][:e.stride] }

// Measure finds the shifts, once every member has set its rows.
func (e *Estimator) Measure(member int) {
	e.team.Meet(member)
	across := ceilDiv(e.shape.Cols, e.group.Cols)
	first, end := e.team.Share(member, across*ceilDiv(e.shape.Rows, e.group.Rows))
	keys := e.gathered[member]
	for g := first; g < end; g++ {
		top, left := g/across*e.group.Rows, g%across*e.group.Cols
		right := min(left+e.group.Cols, e.shape.Cols)
		keys = keys[:0]
		for y := top; y < min(top+e.group.Rows, e.shape.Rows); y++ {
			if right-left == 1 {
				keys = append(keys, e.keys[y*e.stride+left]) // far cheaper than copying a slice
			} else {
				keys = append(keys, e.keys[y*e.stride+left:y*e.stride+right]...)
			}
		}
		for len(keys)%keyLanes != 0 {
			keys = append(keys, absentKey)
		}
		shift, row := float32(e.median(keys))/keysPerADU, e.Shift(top)
		for x := left; x < right; x++ {
			row[x] = shift
		}
	}
	e.gathered[member] = keys
	e.team.Meet(member)
}

func (e *Estimator) median(keys []int16) int {
	present := e.CountBelow(keys, absentKey)
	if present < leastPresent {
		return 0
	}
	return e.Select(keys, (present-1)/2)
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// MeasureRaw is SetRow and Measure for a raw frame and a pedestal's mean, which
// is NaN where masked. Raw values above largest are absent. Every member calls it.
func (e *Estimator) MeasureRaw(member int, raw []uint16, largest uint16, mean []float64) {
	if e.values[member] == nil {
		e.values[member] = make([]float32, e.stride)
	}
	values := e.values[member]
	top, bottom := e.team.Share(member, e.shape.Rows)
	for y := top; y < bottom; y++ {
		for x := range e.shape.Cols {
			i := y*e.shape.Cols + x
			values[x] = float32(float64(raw[i]) - mean[i])
			if raw[i] > largest || math.IsNaN(mean[i]) {
				values[x] = math.Float32frombits(AbsentBits)
			}
		}
		e.SetRow(y, values)
	}
	e.Measure(member)
}
