package sum

import "github.com/sluice-xray/sluice/frame"

// Stretch is pixels of one zone that follow each other.
type Stretch struct{ Start, End, Zone int32 }

// A Totaller adds the stretches of a frame to the sums of their zones.
type Totaller func(sums []float64, pixels []byte, stretches []Stretch)

// totalLanes is how many float32 values are added side by side, which decides how their sum is rounded.
const totalLanes = 16

// These take a positive multiple of totalLanes values. They are replaced where there is assembly.
var (
	fastLaneTotals = laneTotals
	fastTotal16    = total[uint16, uint64]
)

// NewTotaller returns the one for a type.
func NewTotaller(values frame.Type, plain bool) Totaller {
	lanesOf, total16 := fastLaneTotals, fastTotal16
	if plain {
		lanesOf, total16 = laneTotals, total[uint16, uint64]
	}
	return map[frame.Type]Totaller{
		frame.Uint8: totaller(total[uint8, int64]), frame.Uint16: totaller(total16), frame.Uint32: totaller(total[uint32, int64]), frame.Uint64: totaller(total[uint64, float64]),
		frame.Int8: totaller(total[int8, int64]), frame.Int16: totaller(total[int16, int64]), frame.Int32: totaller(total[int32, int64]), frame.Int64: totaller(total[int64, float64]),
		frame.Float64: totaller(total[float64, float64]),
		frame.Float32: totaller(func(values []float32) float64 {
			lanes := lanesOf(values)
			return total[float64, float64](lanes[:])
		}),
	}[values]
}

func totaller[T, Sum frame.Value](ofVectors func([]T) Sum) Totaller {
	return func(sums []float64, pixels []byte, stretches []Stretch) {
		values := frame.Values[T](pixels)
		for _, s := range stretches {
			var sum Sum
			middle := s.Start + (s.End-s.Start)/totalLanes*totalLanes
			if middle > s.Start {
				sum = ofVectors(values[s.Start:middle])
			}
			for _, value := range values[middle:s.End] {
				sum += Sum(value)
			}
			sums[s.Zone] += float64(sum)
		}
	}
}

// total takes a multiple of four values.
func total[T, Sum frame.Value](values []T) Sum {
	var a, b, c, d Sum
	for ; len(values) >= 4; values = values[4:] {
		a, b, c, d = a+Sum(values[0]), b+Sum(values[1]), c+Sum(values[2]), d+Sum(values[3])
	}
	return (a + b) + (c + d)
}

func laneTotals(values []float32) (lanes [totalLanes]float64) {
	for i, value := range values {
		lanes[i%totalLanes] += float64(value)
	}
	return lanes
}
