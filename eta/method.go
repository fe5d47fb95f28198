package eta

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// Method is a way to measure how a photon's charge is shared.
type Method string

// The methods. All but Resolve place one photon for each cluster. Those after Matched are aare's, and give its values.
const (
	// Resolve fits a charge cloud to each photon, and so finds those that overlap. The η that it reports is Matched's.
	Resolve Method = "resolve"
	// Matched weights each cell of the middle 3×3 by the signal that it can hold,
	// and so lets in the least noise. It is the most accurate η.
	Matched   Method = "matched"
	Eta2      Method = "eta2"       // the centre and one neighbour in the best 2×2 block
	FullEta2  Method = "full-eta2"  // the columns and rows of the best 2×2 block
	Eta3      Method = "eta3"       // the outer columns and rows of the middle 3×3
	CrossEta3 Method = "cross-eta3" // the centre's row and column in the middle 3×3
)

// DefaultMethod returns the most accurate method for clusters of a layout.
func DefaultMethod(layout cluster.Layout) Method {
	if layout.Size == 2 {
		return FullEta2
	}
	return Resolve
}

// MethodFor returns the method to learn for clusters of a layout. Only an η has a transform and energy bins.
func (o Options) MethodFor(layout cluster.Layout) Method {
	if m := DefaultMethod(layout); o.Method == "" && (m != Resolve || o.Transform == "" && o.EnergyCuts == nil) {
		return m
	}
	return cmp.Or(o.Method, Matched)
}

// Value is the η of a cluster.
type Value struct {
	X, Y float64
	// Corner is the best 2×2 block: 0 is up and left of the centre, 1 up and
	// right, 2 and 3 below them. It is 0 for the methods that use 3×3.
	Corner int
	// Sum is the photon's energy: that of the best block for Eta2 and FullEta2,
	// and of the whole cluster otherwise.
	Sum float64
}

func (m Method) usesBlock() bool { return m == Eta2 || m == FullEta2 }

// span is the range of η that tables resolve. Noise takes η past its nominal
// range, and the rare values beyond this one rank first or last.
func (m Method) span() (low, high float32) {
	if m.usesBlock() {
		return -0.5, 1.5
	}
	return -1, 1
}

func (m Method) check() error {
	switch m {
	case Resolve, Matched, Eta2, FullEta2, Eta3, CrossEta3:
		return nil
	}
	return fmt.Errorf("the method is resolve, matched, eta2, full-eta2, eta3 or cross-eta3, not %q", m)
}

func (m Method) accepts(layout cluster.Layout) error {
	if err := m.check(); err != nil {
		return err
	}
	if layout.Size == 2 && !m.usesBlock() {
		return fmt.Errorf("the method %s needs clusters of 3x3 or more, not %v; eta2 and full-eta2 take those", m, layout)
	}
	return layout.Check()
}

// Append appends the η of a frame's clusters as they are stored: without gain
// correction or dither.
func (m Method) Append(values []Value, f cluster.Frame) ([]Value, error) {
	if err := m.accepts(f.Layout); err != nil {
		return values, err
	}
	switch f.Layout.Type {
	case frame.Int16:
		return appendValues[int64, int16](values, m, f), nil
	case frame.Int32:
		return appendValues[int64, int32](values, m, f), nil
	case frame.Float32:
		return appendValues[float32, float32](values, m, f), nil
	}
	return appendValues[float64, float64](values, m, f), nil
}

type float interface{ float32 | float64 }

// addend is the type in which cells are added. As in aare it is float32 for
// float32 clusters, because rounding decides between nearly equal blocks.
type addend interface{ int64 | float }

func appendValues[T addend, Stored int16 | int32 | float](values []Value, m Method, f cluster.Frame) []Value {
	size, usesBlock := f.Layout.Size, m.usesBlock()
	cells, stride := unsafeslice.As[Stored](f.Records), f.Layout.RecordBytes()/f.Layout.Type.Size()
	values = slices.Grow(values, f.Len())
	var v [9]T
	for end := stride; end <= len(cells); end += stride {
		stored := cells[end-size*size : end]
		var corner int
		var sum T
		switch {
		case size == 2:
			corner = middle(&v, stored, size, m)
			sum = blockSum(&v, corner, size)
		case usesBlock:
			gather(&v, stored, size)
			corner, sum = bestBlock(&v, size)
		default:
			gather(&v, stored, size)
			for _, cell := range stored {
				sum += T(cell)
			}
		}
		x, y := measure(m, &v, corner, size)
		values = append(values, Value{x, y, corner, float64(sum)})
	}
	return values
}

// middle fills v with the 3×3 around the centre, and returns the best block if
// the method has one. The cells outside that block are then 0.
func middle[T addend, Stored int16 | int32 | float](v *[9]T, stored []Stored, size int, m Method) (corner int) {
	if size == 2 {
		// The file does not say which block this was, but the centre is its largest cell.
		centre := 0
		for cell := 1; cell < 4; cell++ {
			if stored[cell] > stored[centre] {
				centre = cell
			}
		}
		corner = 3 - centre
		at := blockStart(corner)
		*v = [9]T{}
		v[at], v[at+1], v[at+3], v[at+4] = T(stored[0]), T(stored[1]), T(stored[2]), T(stored[3])
		return corner
	}
	gather(v, stored, size)
	if !m.usesBlock() {
		return 0
	}
	corner, _ = bestBlock(v, size)
	column, row := 2-2*(corner&1), 6-3*(corner&2)
	v[column], v[column+3], v[column+6], v[row], v[row+1], v[row+2] = 0, 0, 0, 0, 0, 0
	return corner
}

// gather fills v with the 3×3 around the centre of a cluster that has one.
func gather[T addend, Stored int16 | int32 | float](v *[9]T, stored []Stored, size int) {
	at := (size/2 - 1) * (size + 1)
	top, mid, low := (*[3]Stored)(stored[at:]), (*[3]Stored)(stored[at+size:]), (*[3]Stored)(stored[at+2*size:])
	v[0], v[1], v[2] = T(top[0]), T(top[1]), T(top[2])
	v[3], v[4], v[5] = T(mid[0]), T(mid[1]), T(mid[2])
	v[6], v[7], v[8] = T(low[0]), T(low[1]), T(low[2])
}

// bestBlock returns the first 2×2 block with the largest sum. It takes no
// branch on the sums, since no processor could predict one.
func bestBlock[T addend](v *[9]T, size int) (corner int, sum T) {
	var sums [4]T
	if size <= 3 {
		sums[0], sums[1], sums[2], sums[3] = sumByRows(v, 0), sumByRows(v, 1), sumByRows(v, 2), sumByRows(v, 3)
	} else {
		sums[0], sums[1], sums[2], sums[3] = sumOutwards(v, 0), sumOutwards(v, 1), sumOutwards(v, 2), sumOutwards(v, 3)
	}
	corner = oneIf(sums[1] > sums[0])
	corner += (2 - corner) * oneIf(sums[2] > sums[corner&3])
	corner += (3 - corner) * oneIf(sums[3] > sums[corner&3])
	return corner, sums[corner&3]
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// blockStart returns a block's top-left cell in the 3×3.
func blockStart(corner int) int { return corner>>1*3 + corner&1 }

// blockSum adds in aare's order: row by row, but from the centre outwards in
// clusters above 3×3.
func blockSum[T addend](v *[9]T, corner, size int) T {
	if size <= 3 {
		return sumByRows(v, corner)
	}
	return sumOutwards(v, corner)
}

func sumByRows[T addend](v *[9]T, corner int) T {
	at := blockStart(corner)
	return v[at] + v[at+1] + v[at+3] + v[at+4]
}

func sumOutwards[T addend](v *[9]T, corner int) T {
	side, level := 3+2*(corner&1), 1+3*(corner&2)
	return v[4] + v[side] + v[level] + v[side+level-4]
}

func measure[T addend](m Method, v *[9]T, corner, size int) (x, y float64) {
	switch m {
	case Eta2:
		left, upper := 3+corner&1, 1+corner>>1*3
		return ratio(v[left+1], v[left]+v[left+1]), ratio(v[upper+3], v[upper]+v[upper+3])
	case FullEta2:
		at, sum := blockStart(corner), blockSum(v, corner, size)
		return ratio(v[at+1]+v[at+4], sum), ratio(v[at+3]+v[at+4], sum)
	case Eta3:
		sum := v[0] + v[1] + v[2] + v[3] + v[4] + v[5] + v[6] + v[7] + v[8]
		return ratio(v[2]+v[5]+v[8]-(v[0]+v[3]+v[6]), sum), ratio(v[6]+v[7]+v[8]-(v[0]+v[1]+v[2]), sum)
	case CrossEta3:
		return ratio(v[5]-v[3], v[3]+v[4]+v[5]), ratio(v[7]-v[1], v[1]+v[4]+v[7])
	}
	a, b, c, d, e, f, g, h, i := float32(v[0]), float32(v[1]), float32(v[2]), float32(v[3]), float32(v[4]), float32(v[5]), float32(v[6]), float32(v[7]), float32(v[8])
	return float64(matched(a, b, c, d, e, f, g, h, i)), float64(matched(a, d, g, b, e, h, c, f, i))
}

func ratio[T addend](part, whole T) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

// leastWeight keeps a cluster of zeros from dividing by zero.
const leastWeight = 0x1p-100

// matched returns ηx of a 3×3 given row by row.
//
// Each row sees the same profile across the columns, scaled by its share of the
// charge, so the best estimate of that profile weights each row by its sum. As a
// photon moves across the pixel, the profile's left and right ends stay close to
// a hyperbola L·R = constant, whatever the cloud's size. Noise across that curve
// leaves R² − L² unchanged, so this is the position along it.
//
// The conversions forbid fused multiply-add, which only some processors have.
func matched(a, b, c, d, e, f, g, h, i float32) float32 {
	top, mid, low := a+b+c, d+e+f, g+h+i
	left := float32(top*a) + float32(mid*d) + float32(low*g)
	centre := float32(top*b) + float32(mid*e) + float32(low*h)
	right := float32(top*c) + float32(mid*f) + float32(low*i)
	along := float32(right*abs(right)) - float32(left*abs(left))
	shared := float32(math.Sqrt(float64(abs(along))))
	return math.Float32frombits(math.Float32bits(shared/(abs(centre)+shared+leastWeight)) | math.Float32bits(along)&signBit)
}

const signBit = 1 << 31

func abs(v float32) float32 { return math.Float32frombits(math.Float32bits(v) &^ signBit) }
