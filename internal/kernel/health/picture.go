package health

import (
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/adc"
)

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
