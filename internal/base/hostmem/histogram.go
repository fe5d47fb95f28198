package hostmem

import (
	"fmt"

	"github.com/sluice-xray/sluice/internal/base/words"
)

// CheckHistogram is Check for the counts of a spectrum for each pixel.
func CheckHistogram(rows, cols, bins int) error {
	return Check(NameHistogram(rows, cols, bins), 4*rows*cols*bins)
}

// NameHistogram is what messages call one.
func NameHistogram(rows, cols, bins int) string {
	return fmt.Sprintf("a histogram of %dx%d pixels by %s", rows, cols, words.Count(bins, "bin"))
}
