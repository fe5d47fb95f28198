// Package budget refuses a result that this machine's memory cannot hold, so
// that a command can do so before its work starts.
package budget

import (
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/hostmem"
	"github.com/sluice-xray/sluice/internal/words"
)

// Histogram checks the counts of a spectrum for each pixel.
func Histogram(shape frame.Shape, bins int) error {
	return hostmem.Check(NameHistogram(shape, bins), 4*shape.Pixels()*bins)
}

// NameHistogram is what messages call one.
func NameHistogram(shape frame.Shape, bins int) string {
	return fmt.Sprintf("a histogram of %v pixels by %s", shape, words.Count(bins, "bin"))
}
