package finder

import (
	"encoding/binary"
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
)

//go:generate go run -C ../../../tools/asm ./finder -out ../../internal/kernel/finder/simd_amd64.s -stubs ../../internal/kernel/finder/simd_amd64.go -pkg finder

const (
	// margin is the number of zeros on each side of a line, which is a padded
	// row of v. They are the cells outside the frame.
	margin = simd.WideLanes
	// overrun is how far gather may write past its last record.
	overrun = 32
)

// kernels work on one row, padded to whole vectors. The plain ones below define them.
type kernels struct {
	name           string
	subtract       func(v []float32, raw []uint16, base, offset, shift []float32, largest uint32, masked bool) (missing, unusable int)
	subtractFloat  func(v, raw, base, offset []float32) (missing int)
	decide, detect decideKernel
	gather         gatherKernel
}

type decideKernel func(lines [][]float32, sums, peaks, offset, variance, gate []float32, hits, seen []byte, k *factors) (updated int)

// A gatherKernel writes a record for each bit of hits, whose length is a
// multiple of 8, and counts it in hitMap. Columns is scratch, with a place for each bit.
type gatherKernel func(out []byte, lines [][]float32, hits []byte, columns []uint16, hitMap []uint32, y int) (clusters int)

func kernelsFor(r Rule, plain bool) kernels {
	switch {
	case simd.AVX512 && !plain:
		return avx512Kernels(r)
	case simd.AVX2 && !plain:
		return avx2Kernels(r)
	}
	return plainKernels(r)
}

func plainKernels(r Rule) kernels {
	if r.Float {
		return kernels{"go", subtract, subtractFloat, decide, detect, gatherAs(floatWord)}
	}
	return kernels{"go", subtract, subtractFloat, decide, detect, gatherAs(intWord)}
}

// subtract computes v. An empty shift means no common mode, and masked says
// whether any base is NaN.
func subtract(v []float32, raw []uint16, base, offset, shift []float32, largest uint32, masked bool) (missing, unusable int) {
	for x := range v {
		v[x] = float32(raw[x]) - base[x] - offset[x]
		if len(shift) > 0 {
			v[x] -= shift[x]
		}
		if raw[x] == frame.Absent {
			missing++
		}
		if uint32(raw[x]) > largest {
			unusable++
		}
		if uint32(raw[x]) > largest || masked && math.IsNaN(float64(base[x])) {
			v[x] = math.Float32frombits(commonmode.AbsentBits)
		}
	}
	return missing, unusable
}

// subtractFloat is subtract for calibrated frames.
func subtractFloat(v, raw, base, offset []float32) (missing int) {
	for x, r := range raw[:len(v)] {
		present := max(r, -r) <= adc.LargestFloat
		if r == 0 {
			r = 0 // a stored -0 must not read as absent
		}
		v[x] = r - base[x] - offset[x]
		if !present || math.IsNaN(float64(base[x])) {
			v[x] = math.Float32frombits(commonmode.AbsentBits)
		}
		if !present {
			missing++
		}
	}
	return missing
}

func isAbsent(v float32) bool { return math.Float32bits(v) == commonmode.AbsentBits }

// decide applies the rule to the middle one of the window's lines. It sets a
// bit of hits for each pixel, and adds the updated pixels to the bits of seen.
// Sums and peaks are scratch lines.
func decide(lines [][]float32, sums, peaks, offset, variance, gate []float32, hits, seen []byte, k *factors) (updated int) {
	size, radius := len(lines), len(lines)/2
	var column [9]float32
	for x := margin; x < margin+len(gate); x++ {
		for i, line := range lines {
			column[i] = line[x]
		}
		sums[x], peaks[x] = windowSum(column[:size]), windowPeak(column[:size])
	}
	clear(hits[:len(gate)/8])
	for x := range gate {
		left, v := margin+x-radius, lines[radius][margin+x]
		peak := windowPeak(peaks[left : left+size])
		level := max(windowSum(sums[left:left+size])*k[inverseSize], peak, -v)
		if level*level > k[sigma2]*gate[x] {
			if v == peak && v > 0 {
				hits[x/8] |= 1 << (x % 8)
			}
		} else if offset != nil && !isAbsent(v) {
			// The conversions keep the compiler from fusing a product with a sum.
			step := float32(k[weight] * v)
			offset[x] += step
			variance[x] = max(k[keep]*(variance[x]+float32(step*v)), k[leastVariance])
			seen[x/8] |= 1 << (x % 8)
			updated++
		}
	}
	return updated
}

// detect is decide for a pedestal that is kept elsewhere. It only sets the hits.
func detect(lines [][]float32, sums, peaks, _, _, gate []float32, hits, _ []byte, k *factors) (updated int) {
	return decide(lines, sums, peaks, nil, nil, gate, hits, nil, k)
}

func windowSum(values []float32) float32 {
	sum := values[0] + values[1] + values[2]
	for values = values[3:]; len(values) >= 3; values = values[3:] {
		sum += values[0] + values[1] + values[2]
	}
	for _, v := range values {
		sum += v
	}
	return sum
}

func windowPeak(values []float32) float32 {
	peak := values[0]
	for _, v := range values[1:] {
		peak = max(peak, v)
	}
	return peak
}

func gatherAs(word func(float32) uint32) gatherKernel {
	return func(out []byte, lines [][]float32, hits []byte, _ []uint16, hitMap []uint32, y int) (clusters int) {
		out = out[:0]
		for x := range hitMap {
			if hits[x/8]>>(x%8)&1 == 0 {
				continue
			}
			out = binary.LittleEndian.AppendUint32(out, uint32(x)|uint32(y)<<16)
			for _, line := range lines {
				for _, v := range line[margin+x-len(lines)/2:][:len(lines)] {
					out = binary.LittleEndian.AppendUint32(out, word(v))
				}
			}
			hitMap[x]++
			clusters++
		}
		return clusters
	}
}

func intWord(v float32) uint32 { return uint32(int32(math.Round(float64(v)))) }

func floatWord(v float32) uint32 {
	if isAbsent(v) {
		return 0
	}
	return math.Float32bits(v)
}
