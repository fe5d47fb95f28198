package energy

import (
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// weakLight looks for photons so weak that the pedestal takes some of their charge for an
// offset. They make the quiet values lean to the right. It samples a row of each frame.
type weakLight struct {
	shape       frame.Shape
	gain, noise []float64
	frames      int

	values, signal             float64 // in σ, as are the sums of the quiet values
	quiet, sum, squares, cubes float64
}

func (w *weakLight) add(b frame.Batch) {
	const window, rowStep = 3.5, 7919 // the pedestal's, and a prime
	rows, cols := w.shape.Rows, w.shape.Cols
	for keV := unsafeslice.As[float32](b.Pixels); len(keV) > 0 && rows > 2; keV = keV[rows*cols:] {
		sigmas := func(i int) float64 { return float64(keV[i]) * w.gain[i] / w.noise[i] }
		inside := func(i int) bool { return math.Abs(sigmas(i)) < window }
		first := (1 + w.frames*rowStep%(rows-2)) * cols
		w.frames++
		for i := first + 1; i < first+cols-1; i++ {
			z := sigmas(i)
			if !math.IsNaN(z) {
				w.values, w.signal = w.values+1, w.signal+z
			}
			if math.Abs(z) < window && inside(i-1) && inside(i+1) && inside(i-cols) && inside(i+cols) {
				w.quiet, w.sum, w.squares, w.cubes = w.quiet+1, w.sum+z, w.squares+float64(z*z), w.cubes+float64(z*z*z)
			}
		}
	}
}

// isLost says whether more than about 2% of the light went into the pedestal.
func (w *weakLight) isLost() bool {
	// The third moment of weak light is about twice its mean. A sensor's own noise leans a little too.
	const perMean, ownLean = 2, 0.015
	mean := w.sum / w.quiet
	lean := w.cubes/w.quiet - float64(3*mean*w.squares/w.quiet) + float64(2*mean*mean*mean)
	return lean > ownLean+float64(4*math.Sqrt(6/w.quiet)) && lean/perMean > 0.02*w.signal/w.values
}
