package commonmode

import "math"

// Order finds order statistics of keys that Pad has padded.
type Order struct{ kernels }

// NewOrder returns one that runs assembly where it can, unless plain is set.
func NewOrder(plain bool) Order {
	if plain {
		return Order{plainKernels}
	}
	return Order{fastKernels}
}

// Pad fills keys up to whole vectors with ones that are never counted.
func Pad(keys []int16) []int16 {
	for len(keys)%keyLanes != 0 {
		keys = append(keys, absentKey)
	}
	return keys
}

// CountBelow returns how many keys are below a limit that fits 16 bits.
func (o Order) CountBelow(keys []int16, limit int32) int { return o.countBelow(keys, limit) }

// Select returns the key that has a rank, counted from 0. It bisects, since counting
// is the one thing that vectors do well here.
func (o Order) Select(keys []int16, rank int) int {
	lo, hi := math.MinInt16, LargestKey
	for lo < hi {
		if middle := (lo + hi + 1) >> 1; o.countBelow(keys, int32(middle)) <= rank {
			lo = middle
		} else {
			hi = middle - 1
		}
	}
	return lo
}
