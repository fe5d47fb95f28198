// Package synth makes synthetic detector runs whose true photons are known.
//
// Each frame is a pure function of the run and its position, so frames can be
// made in any order and on any number of threads. Values are in ADU and places
// in pixels. A Run is a plain value: its sources keep a copy, and need no closing.
package synth

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// Run is a model of a sensor and the light on it. Values are in ADU.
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
	Wander     float64 // σ of a shift that all pixels of a frame share
	Pattern    Pattern // Flat by default
	// Exposure numbers the runs of one sensor. They share the pedestal and the
	// gains, which Seed chooses, and differ in their photons and noise.
	Exposure uint64
}

// Standard returns the standard run, which gives the cluster counts of a MOENCH
// that measured copper fluorescence (8.05 keV).
func Standard() Run {
	return Run{Shape: frame.Shape{Rows: 400, Cols: 400}, Seed: 1, Pedestal: 4600, Spread: 150, Noise: 17.5, Photons: 2480, Energy: 1180, Cloud: 0.27}
}

// Resized returns the run with another shape, and as many photons per pixel.
func (r Run) Resized(shape frame.Shape) Run {
	r.Photons = int(math.Round(float64(r.Photons) * float64(shape.Pixels()) / float64(r.Shape.Pixels())))
	r.Shape = shape
	return r
}

// FlatField returns the next exposure of the same sensor, under even light.
func (r Run) FlatField() Run {
	r.Pattern = Flat
	r.Exposure++
	return r
}

// Limits of a run.
const (
	maxPhotonsPerPixel = 16
	maxCloud           = 4
)

func (r Run) check(frames int) error {
	switch err := r.Shape.Check(); {
	case err != nil:
		return err
	case frames < 0:
		return fmt.Errorf("a run cannot have %d frames", frames)
	case r.Photons < 0 || r.Photons > maxPhotonsPerPixel*r.Shape.Pixels():
		return fmt.Errorf("a frame of %v takes from 0 to %d photons, not %d", r.Shape, maxPhotonsPerPixel*r.Shape.Pixels(), r.Photons)
	case !(r.Cloud > 0 && r.Cloud <= maxCloud):
		return fmt.Errorf("the charge cloud must be above 0 and at most %d pixels, not %v", maxCloud, r.Cloud)
	case r.Pattern != "" && r.Pattern != Flat && r.Pattern != Chart:
		return fmt.Errorf("the pattern is flat or chart, not %q", r.Pattern)
	}
	return nil
}

// Each use of random numbers has a stream of its own.
const (
	pedestalStream = iota
	darkStream
	dataStream
	photonStream
)

// Gains returns the factor by which each pixel scales the charge that it collects.
func (r Run) Gains() []float64 { return drawMap[float64](r, 1, 1, r.GainSpread) }

// drawMap returns one of the sensor's maps, whose pixels scatter around a mean.
func drawMap[T float32 | float64](r Run, number int, mean, sigma float64) []T {
	var generator rand.PCG
	r.seed(&generator, pedestalStream, number)
	random, values := rand.New(&generator), make([]T, r.Shape.Pixels())
	for i := range values {
		values[i] = T(mean + sigma*random.NormFloat64())
	}
	return values
}

// seed mixes its arguments, since PCG's streams for nearby seeds are not promised to be unrelated.
func (r Run) seed(generator *rand.PCG, stream, position int) {
	generator.Seed(r.Seed, uint64(position)<<2|uint64(stream))
	generator.Seed(generator.Uint64(), generator.Uint64())
	if r.Exposure != 0 && stream != pedestalStream {
		generator.Seed(generator.Uint64(), generator.Uint64()^r.Exposure)
		generator.Seed(generator.Uint64(), generator.Uint64())
	}
}

// Darks returns so many frames without photons, numbered from 1.
func (r Run) Darks(frames int) (frame.Source, error) {
	return r.source("synthetic darks", darkStream, frames)
}

// Data returns so many frames with photons, numbered from 1.
func (r Run) Data(frames int) (frame.Source, error) {
	return r.source("synthetic data", dataStream, frames)
}

type source struct {
	Run
	info     frame.Info
	stream   int
	pedestal []float32
	gains    []float64
	canvases sync.Pool
}

// canvas is what one reader needs to make a frame.
type canvas struct {
	generator rand.PCG
	random    *rand.Rand
	charge    []float32
	photons   []Photon
}

func (r Run) source(name string, stream, frames int) (frame.Source, error) {
	if err := r.check(frames); err != nil {
		return nil, err
	}
	s := &source{Run: r, stream: stream, gains: r.Gains(), pedestal: drawMap[float32](r, 0, r.Pedestal, r.Spread),
		info: frame.Info{Name: name, Format: "synthetic", Shape: r.Shape, Type: frame.Uint16, Detector: frame.Moench, Frames: frames}}
	s.canvases.New = func() any {
		c := &canvas{charge: make([]float32, r.Shape.Pixels())}
		c.random = rand.New(&c.generator)
		return c
	}
	return s, nil
}

func (s *source) Info() frame.Info { return s.info }
func (s *source) Close() error     { return nil }

func (s *source) Read(first int, into frame.Batch) error {
	if err := s.info.CheckRead(first, into); err != nil {
		return err
	}
	c := s.canvases.Get().(*canvas)
	defer s.canvases.Put(c)
	for i := range into.Len() {
		into.Meta[i].Reset(uint64(first + i + 1))
		s.draw(c, first+i, unsafeslice.As[uint16](into.Frame(i)))
	}
	return nil
}

func (s *source) draw(c *canvas, position int, pixels []uint16) {
	copy(c.charge, s.pedestal)
	shift := 0.0
	if s.stream == dataStream {
		shift = s.Drift * float64(position)
		c.photons = s.appendPhotons(c.photons[:0], &c.generator, position)
		for _, p := range c.photons {
			s.deposit(c.charge, s.gains, p)
		}
	}
	s.seed(&c.generator, s.stream, position)
	shift += s.Wander * c.random.NormFloat64()
	for i, charge := range c.charge {
		pixels[i] = uint16(min(max(int(float64(charge)+shift+s.Noise*c.random.NormFloat64()+0.5), 0), frame.Absent-1))
	}
}
