// Package words makes a message agree with the number in it.
package words

import (
	"fmt"
	"strconv"
)

// Integer is any type in which things are counted.
type Integer interface {
	~int | ~int32 | ~int64 | ~uint32 | ~uint64
}

// Count writes a number and a noun whose plural adds an s.
func Count[T Integer](count T, noun string) string {
	return fmt.Sprintf("%d %s", count, Pick(count, noun, noun+"s"))
}

// Pick returns the form of a word or phrase that suits the count.
func Pick[T Integer](count T, one, many string) string {
	if count == 1 {
		return one
	}
	return many
}

// Grouped writes a count with commas between its thousands.
func Grouped[T Integer](count T) string {
	digits := strconv.FormatUint(uint64(count), 10)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// CountOf is Count with commas.
func CountOf[T Integer](count T, noun string) string {
	return Grouped(count) + " " + Pick(count, noun, noun+"s")
}
