package calib

import (
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
)

// reader returns a pixel's spectrum, which is valid until the next call.
type reader func(pixel int) []uint32

// byteCounts is a spectrum for each pixel, in a quarter of a histogram's memory:
// few bins ever count past 255.
type byteCounts struct {
	hist.Axis
	low     []uint8
	carries map[int][]carry // by pixel
}

// carry is how often a bin has started again at 0.
type carry struct{ bin, times uint32 }

func newByteCounts(pixels int, axis hist.Axis) *byteCounts {
	return &byteCounts{axis, hostmem.Large[uint8](pixels * axis.Bins), map[int][]carry{}}
}

// byteCountsSize returns the bytes for a pixel that sees so many photons.
func byteCountsSize(bins, photons int) int {
	// A peak is some bins wide, and slices and maps have room to spare.
	const photonsToCarry, carryBytes, entryBytes = 2000, 16, 80
	if photons < photonsToCarry {
		return bins
	}
	return bins + entryBytes + carryBytes*min(photons/256, bins)
}

func (c *byteCounts) reset() {
	clear(c.low)
	for pixel, carries := range c.carries {
		c.carries[pixel] = carries[:0]
	}
}

func (c *byteCounts) add(pixel int, value float64) {
	if !(value >= c.Lo && value < c.Hi) {
		return
	}
	bin := c.Bin(value)
	count := &c.low[pixel*c.Bins+bin]
	if *count++; *count != 0 {
		return
	}
	carries := c.carries[pixel]
	for i := range carries {
		if carries[i].bin == uint32(bin) {
			carries[i].times++
			return
		}
	}
	c.carries[pixel] = append(carries, carry{uint32(bin), 1})
}

func (c *byteCounts) newReader() reader {
	spectrum := make([]uint32, c.Bins)
	return func(pixel int) []uint32 {
		for bin, count := range c.low[pixel*c.Bins:][:len(spectrum)] {
			spectrum[bin] = uint32(count)
		}
		for _, carry := range c.carries[pixel] {
			spectrum[carry.bin] += carry.times << 8
		}
		return spectrum
	}
}
