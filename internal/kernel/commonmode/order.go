package commonmode

// Order finds order statistics of keys, which fill whole vectors. A key above LargestKey is never counted.
type Order struct{ kernels }

// NewOrder returns one that runs assembly where it can, unless plain is set.
func NewOrder(plain bool) Order {
	if plain {
		return Order{plainKernels}
	}
	return Order{fastKernels}
}

// CountBelow returns how many keys are below a limit that fits 16 bits.
func (o Order) CountBelow(keys []int16, limit int32) int { return o.countBelow(keys, limit) }

// Select returns the key that has a rank, counted from 0.
func (o Order) Select(keys []int16, rank int) int { return o.selectKey(keys, rank) }
