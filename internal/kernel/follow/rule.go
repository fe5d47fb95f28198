// Package follow is the self-correcting pedestal, in plain Go, AVX2, AVX-512 and CUDA. The
// finder, histograms, energies and events all take their values from it:
//
//	v = (raw - mean) - shift
//
// A pixel's mean stands still for an epoch of frames, and is then renewed from
// the values in which it and its four neighbours were quiet. A group's shift is
// measured anew in each frame: roughly from a low quantile of some of its pixels,
// and then exactly as the mean of its quiet ones. So the frames of an epoch do
// not depend on each other, and nothing depends on a stage's own settings.
//
// All that is summed over pixels or frames is a whole number of keys. A key is a
// step of the ADC or, for frames that do not suit 16 bits as they are, a
// sixteenth of the noise. Every back end does the remaining float32 operations in
// the same order, and fuses none. docs/pedestal.md gives the method.
package follow

import (
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
)

// follow.cuh repeats these constants.
const (
	// Epoch is the number of frames between two renewals.
	Epoch = 64
	// Saturated is the value of a pixel at the end of the ADC's range.
	Saturated = 1 << 24

	// probes is how many of an epoch's last frames are kept, to restart pixels from.
	probes = 16
	// Shifts are whole numbers of this fraction of a key.
	shiftScale = 256
	// Within quietSigmas of its mean a pixel is inside. A wider window would let
	// weak photons into the pedestal.
	quietSigmas = 3.5
	// widestLimit keeps an epoch's sum within 16 bits, and maskedLimit marks a pixel that is left out.
	widestLimit, maskedLimit = 511, math.MaxInt16
	// A frame is too bright if fewer than one pixel in brightRatio is quiet.
	brightRatio = 32
	// With Rule.Dense, a group's light is strong if 3/16 of it lie strongWidths half-widths of the noise peak above its
	// quantile 1/denseQuantile. What is quiet between such photons is truly dark, so denseRatio times fewer such pixels will do.
	denseRatio, denseQuantile, strongWidths = 32, 32, 14
	// strongLight marks such a group in its count of samples.
	strongLight = 1 << 14

	// In a frame of fewer pixels, a shift could not be told from one pixel's noise.
	leastPixels = 16

	keyOfZero, fullKey = 0x8000, 0xFFFE
	noValue            = 1 << 16 // which no uint16 equals
)

// Rule holds all that decides the values, besides the State.
type Rule struct {
	Shape  frame.Shape
	Groups commonmode.Tiling
	Float  bool // float32 frames, not uint16
	// Unit is what one key stands for, or 0 if the raw values are the keys.
	Unit float32
	// Largest is the largest raw value that is present, and the others saturate.
	// FullStaged is compared with the value's top bit set.
	Largest, Full, FullStaged uint32
	Noise                     float32 // of the median pixel, in keys
	// Deadband is the size below which a frame's shift is not subtracted at once. The
	// levels then follow it from epoch to epoch, with its trend. It is only for a single group.
	Deadband int32
	// Agility is the variance, in units of a pixel's, by which its slope may change in an epoch.
	Agility float32
	KeepHot bool
	// Dense follows the shifts up to a higher flux, from far fewer quiet pixels. That adds noise to each value, but keeps an offset out of sums.
	Dense bool
}

func (r Rule) unit() float32 {
	if r.Unit == 0 {
		return 1
	}
	return r.Unit
}

// keyRange returns Largest, Full and FullStaged for the keys.
func (r Rule) keyRange() (largest, full, fullStaged uint32) {
	if r.Unit != 0 {
		return fullKey, fullKey, noValue
	}
	return r.Largest, r.Full, r.FullStaged
}

func saturates(raw uint16, full, fullStaged uint32) bool {
	return uint32(raw) == full || uint32(raw)|0x8000 == fullStaged
}

// FrameBytes returns the size of a frame.
func (r Rule) FrameBytes() int {
	if r.Float {
		return 4 * r.Shape.Pixels()
	}
	return 2 * r.Shape.Pixels()
}

// The statuses of a frame.
const (
	Followed = iota
	Bright   // too few pixels are quiet, so the pedestal stays as it is
	Empty    // as Bright, but because most pixels are absent
)

// Frame is what happened in one frame. It mirrors Frame in follow.cuh.
type Frame struct {
	Levels int64 // the sum of the pixels' levels, less keyOfZero and scaled as a shift
	Spread int64 // the sum of the squares of the groups' shifts about Shift, in sixteenths of a key
	Shift  int32 // of all quiet pixels
	Status int32
	Hot    int64 // pixels that are masked as such
}

// Totals counts over a run. It mirrors Totals in follow.cuh.
type Totals struct {
	Restarts, Saturated int64
	levels, hot         int64 // as in Frame, for this epoch
	bright              int64 // pixels in epochs
	trend               int64 // of the shift in an epoch, with a Deadband
}

// shift is what is known of one group in one frame. It mirrors Shift in follow.cuh.
type shift struct {
	sum             int64 // of the quiet pixels' distances from rough
	quiet           int32
	quartile, rough int16 // in keys; rough is 0 unless the quartile lies in a noise peak
	applied         int32
	sampled         int16 // pixels that were present for rough, and strongLight
	measured        int16 // 1 if applied is the group's own, -1 if it is the frame's, and 0 if there is none
}

func clamp16(value int32) int32 { return min(max(value, math.MinInt16), math.MaxInt16) }

// distance is how far a key lies from a pixel's reference and its group's rough shift.
func distance(key uint16, reference int16, rough int32) int32 {
	return max(clamp16(clamp16(int32(key)-keyOfZero-int32(reference))-rough), -math.MaxInt16)
}

// subtracted returns what a group's values lose, in the frames' unit.
func (r *Rule) subtracted(s *shift) float32 {
	if max(s.applied, -s.applied) < r.Deadband {
		return 0
	}
	return float32(s.applied) * (r.unit() / shiftScale)
}

// wholeKeys rounds a shift.
func wholeKeys(applied int32) int32 { return (applied + shiftScale/2) >> 8 }
