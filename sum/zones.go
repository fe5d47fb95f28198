package sum

import (
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/region"
)

// zones sums the regions of scrubbed frames. One goroutine takes a whole frame, so floats are always added in the same order.
type zones struct {
	set       *region.Set
	stretches []stretch
	typed
	batch frame.Batch
	sums  []float64 // of each frame of the batch: its regions, and then its zones
}

// stretch is unmasked pixels of one zone that follow each other.
type stretch struct{ start, end, zone int32 }

// typed is what depends on the type of the values.
type typed struct {
	addUp func(sums []float64, pixels []byte, stretches []stretch)
	widen func(into []float64, pixels []byte, spans []frame.Span)
}

var types = map[frame.Type]typed{
	frame.Uint8: typedAs[uint8, int64](), frame.Uint16: typedAs[uint16, int64](), frame.Uint32: typedAs[uint32, int64](), frame.Uint64: typedAs[uint64, float64](),
	frame.Int8: typedAs[int8, int64](), frame.Int16: typedAs[int16, int64](), frame.Int32: typedAs[int32, int64](), frame.Int64: typedAs[int64, float64](),
	frame.Float32: typedAs[float32, float64](), frame.Float64: typedAs[float64, float64](),
}

func typedAs[T frame.Value, Sum int64 | float64]() typed { return typed{addUp[T, Sum], widen[T]} }

func addUp[T frame.Value, Sum int64 | float64](sums []float64, pixels []byte, stretches []stretch) {
	values := frame.Values[T](pixels)
	for _, s := range stretches {
		var a, b, c, d Sum
		rest := values[s.start:s.end]
		for ; len(rest) >= 8; rest = rest[8:] {
			a, b, c, d = a+(Sum(rest[0])+Sum(rest[4])), b+(Sum(rest[1])+Sum(rest[5])), c+(Sum(rest[2])+Sum(rest[6])), d+(Sum(rest[3])+Sum(rest[7]))
		}
		for _, value := range rest {
			a += Sum(value)
		}
		sums[s.zone] += float64((a + b) + (c + d))
	}
}

func widen[T frame.Value](into []float64, pixels []byte, spans []frame.Span) {
	values := frame.Values[T](pixels)
	for _, span := range spans {
		for pixel := span.Start; pixel < span.End; pixel++ {
			into[pixel] = float64(values[pixel])
		}
	}
}

func newZones(b *book, values frame.Type) *zones {
	z := &zones{set: b.Regions, typed: types[values]}
	for pixel, zone := range z.set.Zones {
		switch at, last := int32(pixel), len(z.stretches)-1; {
		case zone == region.None || b.isMasked(pixel):
		case last >= 0 && z.stretches[last].end == at && z.stretches[last].zone == zone:
			z.stretches[last].end++
		default:
			z.stretches = append(z.stretches, stretch{at, at + 1, zone})
		}
	}
	return z
}

func (z *zones) width() int { return len(z.set.Regions) + len(z.set.Members) }

// measure hands a batch to the readers.
func (z *zones) measure(slot *pipeline.Slot, b frame.Batch) {
	z.batch, z.sums = b, slices.Grow(z.sums[:0], b.Len()*z.width())[:b.Len()*z.width()]
	slot.Share(pipeline.Compute, b.Len(), framesAtOnce(len(z.set.Zones)), func(_ *pipeline.Slot, first, end int) {
		for i := first; i < end; i++ {
			sums := z.sums[i*z.width():][:z.width()]
			clear(sums)
			ofZones := sums[len(z.set.Regions):]
			z.addUp(ofZones, z.batch.Frame(i), z.stretches)
			for zone, sum := range ofZones {
				for _, region := range z.set.Members[zone] {
					sums[region] += sum
				}
			}
		}
	})
}

// sumsOf returns those of each region in a frame of the batch.
func (z *zones) sumsOf(i int) []float64 { return z.sums[i*z.width():][:len(z.set.Regions)] }
