package commonmode

import "math"

//go:generate go run -C ../../../tools/asm ./commonmode -out ../../internal/kernel/commonmode/avx2_amd64.s -stubs ../../internal/kernel/commonmode/avx2_amd64.go -pkg commonmode

const (
	keysPerADU = 4
	// LargestKey is the largest that an Order takes, so a shift is at most 8191.5 ADU.
	LargestKey = math.MaxInt16 - 1
	absentKey  = math.MaxInt16
	keyLanes   = 16
)

// AbsentBits is the float32 -0, which marks an absent pixel among values. It
// adds and compares as 0, and no subtraction of the pedestal can produce it.
const AbsentBits = 1 << 31

type kernels struct {
	quantise   func(keys []int16, values []float32)
	countBelow func(keys []int16, limit int32) int
	selectKey  func(keys []int16, rank int) int
}

var plainKernels = kernels{quantise, countBelow, selectKey}

// fastKernels is replaced where there is assembly.
var fastKernels = plainKernels

func quantise(keys []int16, values []float32) {
	for i, v := range values {
		keys[i] = int16(math.RoundToEven(float64(min(max(v*keysPerADU, -LargestKey), LargestKey))))
		if math.Float32bits(v) == AbsentBits {
			keys[i] = absentKey
		}
	}
}

func countBelow(keys []int16, limit int32) (count int) {
	for _, key := range keys {
		count += int(uint32(int32(key)-limit) >> 31) // a branch here would be a coin toss
	}
	return count
}

// selectKey bisects, since counting is the one thing that vectors do well here.
func selectKey(keys []int16, rank int) int {
	key := int32(math.MinInt16)
	for bit := int32(1 << 15); bit > 0; bit >>= 1 {
		if countBelow(keys, key+bit) <= rank {
			key += bit
		}
	}
	return int(key)
}
