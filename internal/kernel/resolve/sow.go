package resolve

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
	"github.com/sluice-xray/sluice/internal/kernel/photonfit"
)

// sow fits a photon to each peak, and wakes those that are in doubt or in company.
func (r *Resolver) sow() {
	f := &r.frame
	for y := range r.Shape.Rows {
		peaks := f.Peaks[y*f.PeakStride:][:f.PeakStride]
		for word := 0; word < len(peaks); word += 8 {
			for set := binary.LittleEndian.Uint64(peaks[word:]); set != 0; set &= set - 1 {
				r.sowPeak(int32(8*word+bits.TrailingZeros64(set)), int32(y))
			}
		}
	}
	r.fitSown()
	r.awake = r.awake[:0]
	for i := range r.photons {
		if p := &r.photons[i]; p.doubtful || !r.isApart(p.column, p.row) {
			p.awake, r.awake = true, append(r.awake, int32(i))
		}
	}
}

// repeatsPeak reports whether a peak touches an earlier one, which then has the same value.
func (r *Resolver) repeatsPeak(column, row int32) bool {
	isPeak := func(x, y int32) bool {
		return x >= 0 && y >= 0 && int(x) < r.Shape.Cols && r.frame.Peaks[int(y)*r.frame.PeakStride+int(x>>3)]>>(x&7)&1 != 0
	}
	return isPeak(column-1, row) || isPeak(column-1, row-1) || isPeak(column, row-1) || isPeak(column+1, row-1)
}

func (r *Resolver) sowPeak(column, row int32) {
	values, holds := &r.singles[len(r.pending)].Values, 0
	if !r.readOrdinary(values, int(column), int(row)) {
		if r.repeatsPeak(column, row) {
			return
		}
		switch holds = r.readSingle(values, column, row); {
		case holds&holdsSaturated != 0:
			r.counts.Saturated++
			return
		case r.factors != nil && r.factors[int(row)*r.Shape.Cols+int(column)] == 0:
			r.counts.NoGain++
			return
		}
	}
	i := int32(len(r.photons))
	r.photons, r.pending = append(r.photons, photon{column: column, row: row, doubtful: holds != 0}), append(r.pending, i)
	if r.link(i); len(r.pending) == len(r.singles) {
		r.fitSown()
	}
}

// readSingle fills in the 3×3 around a pixel, with 0 for those that are absent.
func (r *Resolver) readSingle(values *[3][3]float32, column, row int32) (holds int) {
	for y := range values {
		holds |= r.read(values[y][:], column-1, row-1+int32(y))
		for x, value := range values[y] {
			if value == absent {
				values[y][x] = 0
			}
		}
	}
	return holds
}

// readOrdinary is a quick readSingle for a peak that is off the edge, above all its neighbours, and without a special value.
func (r *Resolver) readOrdinary(values *[3][3]float32, column, row int) bool {
	if column < 1 || row < 1 || column >= r.Shape.Cols-1 || row >= r.Shape.Rows-1 {
		return false
	}
	stride := r.frame.Stride
	cells := r.frame.Values[(row-1)*stride+column-1:]
	peak := cells[stride+1]
	factors, ordinary := &[3]float32{r.factor, r.factor, r.factor}, peak < follow.Saturated
	for y := range values {
		if r.factors != nil {
			factors = (*[3]float32)(r.factors[(row-1+y)*r.Shape.Cols+column-1:])
		}
		for x, value := range (*[3]float32)(cells[y*stride:]) {
			scaled := value * factors[x]
			values[y][x] = scaled
			if math.Float32bits(value) == commonmode.AbsentBits || factors[x] == 0 || !(farther(scaled, 0) <= largestValue) || value == peak && 3*y+x != 4 {
				ordinary = false
			}
		}
	}
	return ordinary
}

func (r *Resolver) fitSown() {
	r.Singles(r.singles[:len(r.pending)], &r.Model)
	for k, i := range r.pending {
		p, fitted := &r.photons[i], &r.singles[k]
		p.adopt(fitted)
		p.doubtful = p.doubtful || fitted.Doubtful != 0
	}
	r.pending = r.pending[:0]
}

func (p *photon) adopt(fitted *photonfit.Single) {
	p.x, p.y, p.energy, p.measured = fitted.Photon.X-1, fitted.Photon.Y-1, fitted.Photon.Energy, fitted.Sum
}
