package fit

import (
	"math"

	"github.com/sluice-xray/sluice/hist"
)

// Bins returns the X and the Exposures of a histogram's curves. A bin of whole
// values stands for the whole numbers in it: its x is their mean, and since
// some bins hold more of them than others, its exposure is their share.
func Bins(d hist.Description) (x, exposures []float64) {
	x, exposures = make([]float64, d.Bins), make([]float64, d.Bins)
	width := (d.Hi - d.Lo) / float64(d.Bins)
	first := math.Ceil(d.Lo)
	for bin := range x {
		x[bin], exposures[bin] = d.Edge(bin)+width/2, 1
		if !d.Whole {
			continue
		}
		// An edge may round either way, so the axis itself says where its nearest whole number goes.
		end := math.Round(d.Edge(bin + 1))
		if end < d.Hi && (end < d.Lo || d.Bin(end) <= bin) {
			end++
		}
		exposures[bin] = (end - first) / max(width, 1)
		if end > first {
			x[bin] = (first + end - 1) / 2
		}
		first = end
	}
	return x, exposures
}
