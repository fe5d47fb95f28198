// Package hostmem makes large allocations quick, and refuses one that this
// machine cannot back: the system would grant it, and kill the process later,
// without a word.
package hostmem

import (
	"fmt"
	"math"
	"runtime/debug"

	"github.com/sluice-xray/sluice/internal/base/words"
)

// Error is the refusal of an allocation.
type Error string

func (e Error) Error() string { return string(e) }

// Check returns an error that states both sizes if what needs more bytes than there are.
func Check(what string, bytes int) error {
	const slight = 16 << 20 // asking the system takes about as long as clearing so much
	if bytes <= slight || bytes <= Available() {
		return nil
	}
	debug.FreeOSMemory() // the system counts Go's garbage as used
	if available := Available(); bytes > available {
		return Error(fmt.Sprintf("%s needs %s of memory, and %s is available", what, Size(bytes), Size(available)))
	}
	return nil
}

// Size writes bytes for people.
func Size(bytes int) string {
	if bytes < 1e9 {
		return fmt.Sprintf("%.0f MB", math.Ceil(float64(bytes)/1e6))
	}
	return fmt.Sprintf("%.1f GB", float64(bytes)/1e9)
}

// NameHistogram is what messages call the counts of a spectrum for each pixel.
func NameHistogram(rows, cols, bins int) string {
	return fmt.Sprintf("a histogram of %dx%d pixels by %s", rows, cols, words.Count(bins, "bin"))
}
