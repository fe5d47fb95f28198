package resolve

import (
	"math"
	"slices"
	"unsafe"

	"github.com/sluice-xray/sluice/internal/kernel/photonfit"
)

// sow fits a photon to each peak, and wakes those that are in doubt.
func (r *Resolver) sow() {
	r.awake, r.work = r.awake[:0], 0
	for _, part := range r.frame.Places {
		r.photons = slices.Grow(r.photons, len(part))
		for peaks := range slices.Chunk(part, len(r.singles)) {
			r.readPeaks(peaks)
			r.Singles(r.singles[:len(peaks)])
			for k, peak := range peaks {
				r.sowPeak(&r.singles[k], int32(peak&0xFFFF), int32(peak>>16))
			}
		}
	}
}

// readPeaks is readSingle for each. Its loop is short, so that the processor can wait for many windows at once.
func (r *Resolver) readPeaks(peaks []uint32) {
	values, stride, singles := r.frame.Values, r.frame.Stride, r.singles[:len(peaks)]
	cols, rows := uint(max(r.Shape.Cols-3, 0)*oneIf(r.Scale == nil)), uint(max(r.Shape.Rows-2, 0))
	for k, peak := range peaks {
		left, top, energies := int(peak&0xFFFF)-1, int(peak>>16)-1, &singles[k].Energies
		if uint(left) >= cols || uint(top) >= rows {
			r.readSingle(energies, int32(left+1), int32(top+1))
			continue
		}
		corner := unsafe.Pointer(&values[top*stride+left:][:2*stride+4][0])
		energies[0] = *(*[4]float32)(corner)
		energies[1] = *(*[4]float32)(unsafe.Add(corner, 4*stride))
		energies[2] = *(*[4]float32)(unsafe.Add(corner, 8*stride))
	}
}

// repeatsPeak reports whether a peak touches an earlier one, which then has the same value.
func (r *Resolver) repeatsPeak(column, row int32) bool {
	isPeak := func(x, y int32) bool {
		return x >= 0 && y >= 0 && int(x) < r.Shape.Cols && r.frame.Peaks[int(y)*r.frame.PeakStride+int(x>>3)]>>(x&7)&1 != 0
	}
	return isPeak(column-1, row) || isPeak(column-1, row-1) || isPeak(column, row-1) || isPeak(column+1, row-1)
}

func (r *Resolver) sowPeak(fitted *photonfit.Single, column, row int32) {
	var gaps, saturated bool
	if fitted.Odd != 0 || r.Scale != nil {
		switch gaps, saturated = gapsIn(&fitted.Energies); {
		case r.repeatsPeak(column, row):
			return
		case saturated:
			r.counts.Saturated++
			return
		case isAbsent(fitted.Energies[1][1]):
			r.counts.NoGain++
			return
		}
	}
	i := len(r.photons)
	r.photons = r.photons[:i+1]
	p := &r.photons[i]
	*p = photon{}
	p.column, p.row, p.doubtful = column, row, oneIf(gaps)|oneIf(fitted.Doubtful != 0) != 0
	p.adopt(fitted)
	if r.link(int32(i)); p.doubtful {
		r.wake(int32(i))
		r.work += int(min(max(p.measured, 0)/r.Model.Usual.Energy, math.MaxUint8)) * workOfPhoton
	}
}

func (p *photon) adopt(fitted *photonfit.Single) {
	p.x, p.y, p.energy, p.measured = fitted.Photon.X-1, fitted.Photon.Y-1, fitted.Photon.Energy, fitted.Sum
}
