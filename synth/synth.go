// Package synth makes synthetic detector runs whose true photons are known.
//
// Each frame is a pure function of the run and its position, so frames can be
// made in any order and on any number of threads. Values are in ADU and places
// in pixels. A Run is a plain value: its sources keep a copy, and need no closing.
package synth

import (
	"math"
	"math/rand/v2"

	"github.com/sluice-xray/sluice/frame"
)

// Run is a model of a sensor and the light on it. Values are in ADU, and the
// positions of frames count from 0.
//
// Each flaw draws random numbers of its own, so a run with a flaw has the
// photons and the noise of the run without it.
type Run struct {
	Shape      frame.Shape
	Seed       uint64
	Pedestal   float64 // the mean over the pixels
	Spread     float64 // σ of the pedestal across the pixels
	Noise      float64 // σ of a pixel from frame to frame
	Photons    int     // in each frame, spread evenly but for the pattern
	Energy     float64 // of a photon
	Cloud      float64 // σ of a photon's Gaussian charge cloud, in pixels
	GainSpread float64 // σ of the gain across the pixels, as a share
	Drift      float64 // of the pedestal, per data frame
	Wander     float64 // σ of a common mode: a shift that a group of pixels shares in a frame
	Pattern    Pattern // Flat by default
	// Exposure numbers the runs of one sensor. They share the pedestal and the
	// gains, which Seed chooses, and differ in their photons and noise.
	Exposure uint64

	Focus Focus // of the patterns Spot, NarrowLine and Edge
	Lines Lines // if there are any, they replace Energy
	// Absorption is the absorption length of a photon of Energy, or of the first
	// line, in thicknesses of the sensor. It grows with the cube of the energy.
	// Cloud is then the σ of a charge that drifts through the whole sensor. At
	// 0, all clouds are alike.
	Absorption  float64
	DarkPhotons int // in each dark frame
	Shutter     int // the position of the first data frame with photons

	// Pump is the share by which the flux is higher in the middle half of the columns and rows, in the frames with odd numbers.
	Pump   float64
	Scan   Scan
	Raster Raster

	DriftSpread  float64 // σ of the drift across the pixels, as a share
	Offset       float64 // of the data's pedestal above that of the darks
	OffsetSpread float64 // σ of the offset across the pixels
	Steps        Steps
	// CommonMode is the group that shares Wander: "row", "column", "frame", or
	// a block such as "50x25". The default is the frame.
	CommonMode string

	Hot     Hot
	Noisy   Noisy
	ADCBits int // where values saturate; 16 by default
}

// Line is an energy in the light.
type Line struct {
	Energy float64
	Share  float64 // of the photons, relative to the other lines'
}

// Lines are the energies in the light. Zero entries do not count.
type Lines [8]Line

// Step moves the pedestal of every data frame from a position on.
type Step struct {
	Position int
	Height   float64
}

// Steps add up.
type Steps [8]Step

// Standard returns the standard run, which gives the cluster counts of a MOENCH
// that measured copper fluorescence (8.05 keV).
func Standard() Run {
	return Run{Shape: frame.Shape{Rows: 400, Cols: 400}, Seed: 1, Pedestal: 4600, Spread: 150, Noise: 17.5, Photons: 2480, Energy: 1180, Cloud: 0.27}
}

// Resized returns the run with another shape, and as many photons per pixel.
func (r Run) Resized(shape frame.Shape) Run {
	r.Photons = int(math.Round(float64(r.Photons) * float64(shape.Pixels()) / float64(r.Shape.Pixels())))
	r.DarkPhotons = int(math.Round(float64(r.DarkPhotons) * float64(shape.Pixels()) / float64(r.Shape.Pixels())))
	r.Shape = shape
	return r
}

// FlatField returns the next exposure of the same sensor, under even light.
func (r Run) FlatField() Run {
	r.Pattern, r.Pump, r.Raster = Flat, 0, Raster{}
	r.Exposure++
	return r
}

// Each use of random numbers has a stream of its own.
const (
	pedestalStream = iota
	darkStream
	dataStream
	photonStream
	darkPhotonStream
	lineStream
	darkLineStream
	depthStream
	darkDepthStream
	flawStream
	darkFlawStream
)

// streams are those of the darks, or of the data.
type streams struct{ noise, photons, lines, depths, flaws int }

var (
	darkStreams = streams{darkStream, darkPhotonStream, darkLineStream, darkDepthStream, darkFlawStream}
	dataStreams = streams{dataStream, photonStream, lineStream, depthStream, flawStream}
)

// The sensor's maps are positions in pedestalStream.
const (
	pedestalMap = iota
	gainMap
	offsetMap
	driftMap
	badPixelMap
)

// Gains returns the factor by which each pixel scales the charge that it collects.
func (r Run) Gains() []float64 { return drawMap[float64](&r, gainMap, 1, r.GainSpread) }

// drawMap returns one of the sensor's maps, whose pixels scatter around a mean.
func drawMap[T float32 | float64](r *Run, number int, mean, sigma float64) []T {
	var generator rand.PCG
	r.seed(&generator, pedestalStream, number)
	random, values := rand.New(&generator), make([]T, r.Shape.Pixels())
	for i := range values {
		values[i] = T(mean + sigma*random.NormFloat64())
	}
	return values
}

// seed mixes its arguments, since PCG's streams for nearby seeds are not promised to be unrelated.
func (r *Run) seed(generator *rand.PCG, stream, position int) {
	generator.Seed(r.Seed, uint64(stream/4)<<56|uint64(position)<<2|uint64(stream%4))
	generator.Seed(generator.Uint64(), generator.Uint64())
	if r.Exposure != 0 && stream != pedestalStream {
		generator.Seed(generator.Uint64(), generator.Uint64()^r.Exposure)
		generator.Seed(generator.Uint64(), generator.Uint64())
	}
}

// Darks returns so many dark frames, numbered from 1.
func (r Run) Darks(frames int) (frame.Source, error) {
	return r.source("synthetic darks", darkStreams, frames)
}

// Data returns so many frames with photons, numbered from 1.
func (r Run) Data(frames int) (frame.Source, error) {
	return r.source("synthetic data", dataStreams, frames)
}
