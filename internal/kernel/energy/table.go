package energy

import (
	"math"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
)

// A gain outside these sizes counts as none. With them no result is infinite.
const (
	leastGain = 1e-12
	mostGain  = 1e12
)

const noValue = 1 << 16

// Readout is what decides which constants apply to a frame.
type Readout struct {
	Cell     int
	HighGain bool
}

// Constants supplies the pedestals and gains.
type Constants interface {
	// ReadoutOf gives frames with the same constants the same Readout.
	ReadoutOf(*frame.Meta) (Readout, error)
	// Planes returns one for each gain stage that is known.
	Planes(Readout) (pedestal, gain [][]float64)
}

// Table is the constants as the kernels take them. Set its fields before the first frame.
type Table struct {
	rule
	Masked []bool // or nil
	// Drafting has a GPU draft the compression of whole numbers.
	Drafting bool
	// Keeper, if set, goes on with the frames on a GPU. The host then gets only the pixels
	// that Sample returns for the frame at some position, unless that is nil.
	Keeper Consumer
	Sample func(position int) frame.Span

	constants Constants
	pixels    int
	values    frame.Type
	step      float32 // what a whole number of 1 stands for
	followed  *follow.Run
	origin    []float64

	mutex   sync.Mutex
	laidOut map[Readout]*planes
}

// planes are the constants of one Readout, stage after stage.
type planes struct{ pedestal, gain []float32 }

// NewTable returns a table that gives float32 values. Staged frames carry a
// JUNGFRAU's gain bits. Photon is in keV, or 0 for energies.
func NewTable(constants Constants, pixels int, staged bool, photon float64) *Table {
	t := &Table{constants: constants, pixels: pixels, values: frame.Float32, laidOut: map[Readout]*planes{},
		rule: rule{largest: frame.Absent - 1, full: noValue, fullStaged: noValue, saturated: quietNaN, photon: float32(photon)}}
	if staged {
		t.stride, t.largest, t.stageBits = pixels, uint32(frame.Jungfrau.LargestValue()), gainBits
	}
	return t
}

// Round has the kernels give int16 or int32 numbers of a step.
func (t *Table) Round(values frame.Type, step float64) {
	t.values, t.step, t.saturated = values, float32(step), infinity
}

// Saturate has the kernels take some raw values for saturated, as in follow.Rule.
func (t *Table) Saturate(full, fullStaged uint32) {
	t.largest, t.full, t.fullStaged = min(t.largest, full-1), full, fullStaged
}

// Follow has a run give the values of the first stage. Its levels stand for
// origin, so of a Readout's pedestal only the difference from that is subtracted.
func (t *Table) Follow(run *follow.Run, origin []float64) {
	t.followed, t.origin = run, origin
	t.Saturate(run.Full, run.FullStaged)
}

// planesOf appends the planes of each frame. Those of a Readout are laid out when its first frame comes.
func (t *Table) planesOf(into []*planes, frames []frame.Meta) ([]*planes, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for i := range frames {
		readout, err := t.constants.ReadoutOf(&frames[i])
		if err != nil {
			return into, err
		}
		if t.laidOut[readout] == nil {
			t.laidOut[readout] = t.layOut(t.constants.Planes(readout))
		}
		into = append(into, t.laidOut[readout])
	}
	return into, nil
}

func (t *Table) layOut(pedestal, gain [][]float64) *planes {
	size := t.pixels + 2*t.stride
	p := &planes{hostmem.Large[float32](size), hostmem.Large[float32](size)}
	parallel.Split(t.pixels, func(first, end int) {
		for stage := range size / t.pixels {
			for i := first; i < end; i++ {
				at, origin := stage*t.pixels+i, 0.0
				if stage == 0 && t.origin != nil {
					origin = t.origin[i]
				}
				p.pedestal[at], p.gain[at] = t.entry(valueAt(pedestal, stage, i), origin, valueAt(gain, stage, i), t.Masked != nil && t.Masked[i])
			}
		}
	})
	return p
}

func (t *Table) entry(pedestal, origin, gain float64, masked bool) (_, _ float32) {
	switch {
	case masked:
		return failure(Masked), 1
	case math.IsNaN(pedestal-origin) || math.Abs(pedestal) > float64(t.largest):
		return failure(NoPedestal), 1
	case !IsGain(gain):
		return failure(NoGain), 1
	}
	return float32(pedestal - origin), float32(gain)
}

// IsGain reports whether the kernels can divide by a gain.
func IsGain(gain float64) bool { return math.Abs(gain) >= leastGain && math.Abs(gain) <= mostGain }

func valueAt(planes [][]float64, stage, pixel int) float64 {
	if stage >= len(planes) {
		return math.NaN()
	}
	return planes[stage][pixel]
}
