package energy

import (
	"math"

	"github.com/sluice-xray/sluice/frame"
	kernel "github.com/sluice-xray/sluice/internal/kernel/energy"
)

// weakLight looks for photons so weak that the pedestal takes some of their charge for an
// offset. They make the quiet values lean to the right. It samples a row of each frame.
type weakLight struct {
	shape     frame.Shape
	values    frame.Type
	scale     float64
	constants *readouts
	noise     []float64
	frames    int
	sigmas    []float64 // of the sample

	sampled, signal            float64 // in σ, as are the sums of the quiet values
	quiet, sum, squares, cubes float64
}

// sampledRows are the one that is sampled, and its neighbours.
const sampledRows = 3

// sampleOf returns the pixels that it reads in the frame at a position.
func (w *weakLight) sampleOf(position int) frame.Span {
	const rowStep = 7919 // a prime
	top := position * rowStep % (w.shape.Rows - sampledRows + 1)
	return frame.Span{Start: top * w.shape.Cols, End: (top + sampledRows) * w.shape.Cols}
}

func (w *weakLight) add(b frame.Batch) {
	const window = 3.5 // the pedestal's
	cols, sigmas := w.shape.Cols, w.sigmas
	inside := func(i int) bool { return math.Abs(sigmas[i]) < window }
	for f := range b.Len() {
		readout, _ := w.constants.ReadoutOf(&b.Meta[f]) // which the kernel has accepted
		gains, span := w.constants.gain.of(readout), w.sampleOf(w.frames)
		if w.frames++; gains == nil {
			continue
		}
		w.readKeV(b.Frame(f), span)
		for i, gain := range gains[0][span.Start:span.End] {
			sigmas[i] = sigmas[i] * gain / w.noise[span.Start+i]
		}
		for i := cols + 1; i < 2*cols-1; i++ {
			z := sigmas[i]
			if !math.IsNaN(z) {
				w.sampled, w.signal = w.sampled+1, w.signal+z
			}
			if math.Abs(z) < window && inside(i-1) && inside(i+1) && inside(i-cols) && inside(i+cols) {
				w.quiet, w.sum, w.squares, w.cubes = w.quiet+1, w.sum+z, w.squares+float64(z*z), w.cubes+float64(z*z*z)
			}
		}
	}
}

// readKeV fills the sample, with NaN for a value that is marked.
func (w *weakLight) readKeV(pixels []byte, span frame.Span) {
	switch w.values {
	case frame.Int16:
		scaleWhole(w.sigmas, frame.Values[int16](pixels)[span.Start:span.End], w.scale)
	case frame.Int32:
		scaleWhole(w.sigmas, frame.Values[int32](pixels)[span.Start:span.End], w.scale)
	default:
		for i, value := range frame.Values[float32](pixels)[span.Start:span.End] {
			w.sigmas[i] = float64(value)
		}
	}
}

func scaleWhole[T kernel.Whole](into []float64, values []T, scale float64) {
	absent, saturated := kernel.Marks[T]()
	for i, value := range values {
		if into[i] = float64(value) * scale; value == absent || value == saturated {
			into[i] = math.NaN()
		}
	}
}

// isLost says whether more than about 2% of the light went into the pedestal.
func (w *weakLight) isLost() bool {
	// The third moment of weak light is about twice its mean. A sensor's own noise leans a little too.
	const perMean, ownLean = 2, 0.015
	mean := w.sum / w.quiet
	lean := w.cubes/w.quiet - float64(3*mean*w.squares/w.quiet) + float64(2*mean*mean*mean)
	return lean > ownLean+float64(4*math.Sqrt(6/w.quiet)) && lean/perMean > 0.02*w.signal/w.sampled
}
