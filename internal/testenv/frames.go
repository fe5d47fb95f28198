package testenv

import (
	"math"
	"math/rand/v2"

	"github.com/sluice-xray/sluice/frame"
)

// ReadAll returns every frame of a source.
func ReadAll(src frame.Source) frame.Batch {
	batch := frame.NewBatch(src.Info(), src.Info().Frames)
	return Must(batch, src.Read(0, batch))
}

// Spoilt returns the frames of src as a detector's, with what spoil does to their Meta.
func Spoilt(src frame.Source, d frame.Detector, spoil func(position int, pixels []byte, meta *frame.Meta)) frame.Source {
	info := src.Info()
	info.Detector = d
	return frame.Wrap(src, info, frame.Changes{Read: func(first int, into frame.Batch) error {
		err := src.Read(first, into)
		for i := range into.Meta {
			spoil(first+i, into.Frame(i), &into.Meta[i])
		}
		return err
	}})
}

// Jungfrau is raw frames and the constants that calibrate them.
type Jungfrau struct {
	Raw            []uint16
	Pedestal, Gain [][]float64 // by gain stage
	Masked         []bool      // may be nil
}

// RandomJungfrau makes a run in which about the given share of everything is odd.
func RandomJungfrau(r *rand.Rand, pixels, frames, planes int, odd float64) Jungfrau {
	j := Jungfrau{Raw: make([]uint16, frames*pixels)}
	plane := func(typical float64, oddities ...float64) []float64 {
		values := make([]float64, pixels)
		for i := range values {
			values[i] = typical * (0.9 + 0.2*r.Float64())
			if r.Float64() < odd {
				values[i] = oddities[r.IntN(len(oddities))]
			}
		}
		return values
	}
	for stage := range planes {
		j.Pedestal = append(j.Pedestal, plane([]float64{3000, 14000, 14500}[stage], math.NaN(), math.Inf(1), 0, 1e-40, 3000))
		j.Gain = append(j.Gain, plane([]float64{40, -1.5, -0.1}[stage], math.NaN(), math.Inf(-1), 0, 1e-300, 1e-12, 1e12, -1, 1))
	}
	for i := range j.Raw {
		j.Raw[i] = uint16(2500 + r.IntN(1500))
		if r.Float64() < odd {
			j.Raw[i] = []uint16{0, 3000, 0x3FFF, 0x4000, 0x8000, 0xC000, 0xFFFE, 0xFFFF, uint16(r.Uint32()), uint16(r.Uint32())}[r.IntN(10)]
		}
	}
	if odd > 0 && r.IntN(3) > 0 {
		for range pixels {
			j.Masked = append(j.Masked, r.Float64() < odd/2)
		}
	}
	return j
}
