package sum

import (
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	kernel "github.com/sluice-xray/sluice/internal/kernel/sum"
	"github.com/sluice-xray/sluice/region"
)

// zones sums the regions of scrubbed frames. One goroutine takes a whole frame, so floats are always added in the same order.
type zones struct {
	set       *region.Set
	stretches []kernel.Stretch
	addUp     kernel.Totaller
	card      *kernel.Card // holds the frames, unless it is nil
	slot      *pipeline.Slot
	shown     int   // the frame of the batch that widen gets
	failure   error // of fetching one
	convert   func(into []float64, pixels []byte, spans []frame.Span)
	batch     frame.Batch
	sums      []float64 // of each frame of the batch: its regions, and then its zones
}

// wideners convert some pixels of a frame.
var wideners = map[frame.Type]func(into []float64, pixels []byte, spans []frame.Span){
	frame.Uint8: widen[uint8], frame.Uint16: widen[uint16], frame.Uint32: widen[uint32], frame.Uint64: widen[uint64],
	frame.Int8: widen[int8], frame.Int16: widen[int16], frame.Int32: widen[int32], frame.Int64: widen[int64],
	frame.Float32: widen[float32], frame.Float64: widen[float64],
}

func widen[T frame.Value](into []float64, pixels []byte, spans []frame.Span) {
	values := frame.Values[T](pixels)
	for _, span := range spans {
		for pixel := span.Start; pixel < span.End; pixel++ {
			into[pixel] = float64(values[pixel])
		}
	}
}

func newZones(b *book, values frame.Type, plain bool) *zones {
	z := &zones{set: b.Regions, addUp: kernel.NewTotaller(values, plain), convert: wideners[values]}
	for pixel, zone := range z.set.Zones {
		switch at, last := int32(pixel), len(z.stretches)-1; {
		case zone == region.None || b.isMasked(pixel):
		case last >= 0 && z.stretches[last].End == at && z.stretches[last].Zone == zone:
			z.stretches[last].End++
		default:
			z.stretches = append(z.stretches, kernel.Stretch{Start: at, End: at + 1, Zone: zone})
		}
	}
	return z
}

func (z *zones) width() int { return len(z.set.Regions) + len(z.set.Members) }

// measure hands a batch to the readers.
func (z *zones) measure(slot *pipeline.Slot, b frame.Batch) {
	z.slot, z.batch, z.sums = slot, b, slices.Grow(z.sums[:0], b.Len()*z.width())[:b.Len()*z.width()]
	work := len(z.set.Zones)
	if z.card != nil {
		work = z.width()
	}
	slot.Share(pipeline.Compute, b.Len(), framesAtOnce(work), func(_ *pipeline.Slot, first, end int) {
		for i := first; i < end; i++ {
			sums := z.sums[i*z.width():][:z.width()]
			clear(sums)
			ofZones := sums[len(z.set.Regions):]
			if z.card != nil {
				z.card.Totals(ofZones, slot, i)
			} else {
				z.addUp(ofZones, z.batch.Frame(i), z.stretches)
			}
			for zone, sum := range ofZones {
				for _, region := range z.set.Members[zone] {
					sums[region] += sum
				}
			}
		}
	})
}

// widen converts some pixels of the frame that is shown. Few frames are asked for, so a GPU sends them only now.
func (z *zones) widen(into []float64, pixels []byte, spans []frame.Span) {
	if z.card != nil && len(spans) > 0 && z.failure == nil {
		z.failure = z.card.Fetch(pixels, z.slot, z.shown, frame.Span{Start: spans[0].Start, End: spans[len(spans)-1].End})
	}
	z.convert(into, pixels, spans)
}

// sumsOf returns those of each region in a frame of the batch.
func (z *zones) sumsOf(i int) []float64 { return z.sums[i*z.width():][:len(z.set.Regions)] }
