// Package health finds the pixels that misbehaved in a run of the finder.
//
// It works after the run, from the hit map and a second look at the last
// frames. So it costs the kernels nothing, and is the same on every device.
package health

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
)

// A pixel is judged on the last frames, if it is present in enough of them.
const (
	LastFrames  = 24
	leastFrames = 8
)

// Pedestal is what the finder held of each pixel at one moment.
type Pedestal struct {
	Mean, Noise []float64
	Step        float64 // of the ADC, in the unit of calibrated frames
}

// Run is a finished run.
type Run struct {
	Source     frame.Source // from adc.Native
	Start, End Pedestal
	Sigma      float64
	Group      frame.Shape // of the common mode
	Hits       []uint32
	// Followed says that the self-correcting pedestal has seen to pixels that are hot or adrift.
	Followed bool
}

// Findings lists pixels by their index in a frame. Each is in one list at most.
type Findings struct {
	Hot, Stuck, Dead, Adrift []int
	AdriftSince              uint64
}

// suspect is a pixel that has kept to one value, or to one side of its threshold.
type suspect struct {
	pixel                  int32
	value                  float32
	frames                 uint8
	varies, notUp, notDown bool
}

// Examine judges every pixel.
func (r Run) Examine() (found Findings, err error) {
	e := newExaminer(r)
	defer e.team.Close()
	suspects, err := e.suspects()
	if err != nil {
		return found, err
	}
	var level, noise float64
	if len(suspects) > 0 {
		level, noise = robust.RoughMedian(r.Start.Mean), robust.RoughMedian(r.Start.Noise)
	}
	// The chance that a pixel with the usual noise repeats its value is at most this.
	repeat := min(1, 0.4*cmp.Or(r.Start.Step, 1)/noise)
	for _, s := range suspects {
		i, value := int(s.pixel), float64(s.value)
		outside := !s.notUp || !s.notDown
		tooSteady := !s.varies && math.Pow(repeat, float64(s.frames-1))*float64(len(r.Hits)) < 1e-3
		switch {
		case s.frames < leastFrames || !outside && !tooSteady:
		case s.varies:
			found.Adrift = append(found.Adrift, i)
		case value > r.Start.Mean[i]+r.Sigma*r.Start.Noise[i] || value > level+max(level/2, r.Sigma*noise):
			found.Stuck = append(found.Stuck, i)
		default:
			found.Dead = append(found.Dead, i)
		}
	}
	if r.Followed {
		return found, nil
	}
	found.Hot = slices.DeleteFunc(HotPixels(r.Hits, r.Source.Info().Shape), func(i int) bool {
		_, stuck := slices.BinarySearch(found.Stuck, i)
		_, dead := slices.BinarySearch(found.Dead, i)
		return stuck || dead
	})
	if found.Hot, err = e.withoutLit(found.Hot); err != nil {
		return found, err
	}
	found.Adrift = slices.DeleteFunc(found.Adrift, func(i int) bool {
		_, hot := slices.BinarySearch(found.Hot, i)
		return hot
	})
	if len(found.Adrift) > 0 {
		found.AdriftSince, err = e.onset(found.Adrift)
	}
	return found, err
}

type examiner struct {
	Run
	info   frame.Info
	last   picture // the frame last read
	team   *parallel.Team
	common *commonmode.Estimator
}

func newExaminer(r Run) *examiner {
	e := &examiner{Run: r, info: r.Source.Info(), team: parallel.NewTeam(1)}
	if r.Group != (frame.Shape{}) {
		e.common = commonmode.NewEstimator(e.info.Shape, r.Group, e.team, false)
	}
	return e
}

func (e *examiner) read(position int) error {
	err := e.last.read(e.Source, position)
	if err == nil && e.common != nil {
		e.common.MeasureRaw(0, e.last.raw, e.last.largest, e.End.Mean)
	}
	return err
}

// distance returns v of a pixel in the frame last read, in units of its threshold.
func (e *examiner) distance(i int) float64 {
	v := float64(e.last.at(i)) - e.End.Mean[i]
	if e.common != nil {
		v -= float64(e.common.Shift(i / e.info.Shape.Cols)[i%e.info.Shape.Cols])
	}
	return v / (e.Sigma * e.End.Noise[i])
}

// candidates returns the pixels that two frames do not clear: the one last read and another.
func (e *examiner) candidates(other *picture) []suspect {
	shape, none := e.info.Shape, make([]float32, e.info.Shape.Cols)
	return slices.Concat(parallel.Gather(shape.Pixels(), func(first, end int) (found []suspect) {
		// A row goes to the range that has its last pixel.
		for y := first / shape.Cols; y < end/shape.Cols; y++ {
			start, shift := y*shape.Cols, none
			if e.common != nil {
				shift = e.common.Shift(y)
			}
			for x, mean := range e.End.Mean[start:][:shape.Cols] {
				i := start + x
				value := e.last.at(i)
				// An absent value fails both comparisons.
				within := e.Followed || math.Abs(float64(value)-mean-float64(shift[x])) < e.Sigma*e.End.Noise[i]
				if change := value - other.at(i); !(within && change*change > 0) && !math.IsNaN(mean) {
					found = append(found, suspect{pixel: int32(i)})
				}
			}
		}
		return found
	})...)
}

// suspects follows the few candidates through the last frames.
func (e *examiner) suspects() ([]suspect, error) {
	if e.info.Frames < leastFrames {
		return nil, nil
	}
	var second picture
	first := max(0, e.info.Frames-LastFrames)
	if err := e.read(first); err != nil {
		return nil, err
	}
	if err := second.read(e.Source, first+1); err != nil {
		return nil, err
	}
	suspects := e.candidates(&second)
	for position := first; position < e.info.Frames && len(suspects) > 0; position++ {
		if position > first {
			if err := e.read(position); err != nil {
				return nil, err
			}
		}
		kept := suspects[:0]
		for _, s := range suspects {
			if value := e.last.at(int(s.pixel)); !math.IsNaN(float64(value)) {
				distance := e.distance(int(s.pixel))
				s.varies = s.varies || s.frames > 0 && value != s.value
				s.notUp, s.notDown = s.notUp || distance <= 1 || e.Followed, s.notDown || distance >= -1 || e.Followed
				s.value = value
				s.frames++
			}
			if !s.varies || !s.notUp || !s.notDown {
				kept = append(kept, s)
			}
		}
		suspects = kept
	}
	return suspects, nil
}

// onset bisects for the number of the frame from which most of the pixels are
// beyond their thresholds.
func (e *examiner) onset(pixels []int) (uint64, error) {
	var err error
	position := sort.Search(e.info.Frames-1, func(position int) bool {
		if err == nil {
			err = e.read(position)
		}
		beyond := 0
		for _, i := range pixels {
			if math.Abs(e.distance(i)) > 1 {
				beyond++
			}
		}
		return 2*beyond > len(pixels)
	})
	if err == nil {
		err = e.read(position)
	}
	return e.last.meta[0].Number, err
}

// BadPixels is a warning about pixels that a mask would leave out.
type BadPixels string

func (b BadPixels) Error() string { return string(b) }

// picture is one frame as its source holds it. Few of its pixels are looked
// at, so it converts none in advance.
type picture struct {
	meta    [1]frame.Meta
	buffer  []byte
	raw     []uint16
	floats  []float32 // in place of raw, if calibrated
	largest uint16
}

func (p *picture) read(src frame.Source, position int) (err error) {
	info := src.Info()
	pixels := frame.View(src, position, p.meta[:])
	if pixels == nil {
		if p.buffer == nil {
			p.buffer = hostmem.Large[byte](info.FrameBytes())
		}
		pixels, err = p.buffer, src.Read(position, frame.Batch{Pixels: p.buffer, Meta: p.meta[:]})
	}
	if adc.IsCalibrated(info) {
		p.floats = unsafeslice.As[float32](pixels)
	} else {
		p.raw, p.largest = unsafeslice.As[uint16](pixels), info.Detector.LargestValue()
	}
	return err
}

// at returns a pixel's value as adc.Widen does: NaN if it is absent.
func (p *picture) at(i int) float32 {
	if p.floats == nil {
		if p.raw[i] <= p.largest {
			return float32(p.raw[i])
		}
	} else if value := p.floats[i]; value <= adc.LargestFloat && value >= -adc.LargestFloat {
		return value
	}
	return absent
}

var absent = float32(math.NaN())
