package energy

import (
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	kernel "github.com/sluice-xray/sluice/internal/kernel/energy"
)

// NewSource returns the frames that Convert would write, as a source for another
// stage. It is a frame.Stream if src is one, and closing it closes src.
//
// Frames are calibrated on the CPU, by whichever goroutine reads them, so of
// o.Compute only Plain applies. The stage that reads them counts their NaN as absent;
// only Convert tells the causes apart.
func NewSource(src frame.Source, pedestal, gain Constants, o Options) (frame.Source, error) {
	raw := src.Info()
	t, err := newTable(raw, pedestal, gain, o)
	if err != nil {
		return nil, err
	}
	info, pixels := o.Output(raw), raw.Shape.Pixels()
	info.Starts, info.Files, info.Skipped = raw.Starts, raw.Files, raw.Skipped
	info.Warnings = slices.Concat(raw.Warnings, pedestal.Warnings, gain.Warnings)

	converters := sync.Pool{New: func() any { return t.NewConverter(o.Compute.Plain) }}
	return adc.Converted(adc.Values(src), info, func(dst, stored []byte, _ *frame.Meta) error {
		c := converters.Get().(*kernel.Converter)
		defer converters.Put(c)
		c.Convert(frame.Values[float32](dst), frame.Values[uint16](stored), 0, pixels)
		return nil
	}), nil
}
