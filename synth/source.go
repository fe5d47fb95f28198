package synth

import (
	"math/rand/v2"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

type source struct {
	Run
	info       frame.Info
	streams    streams
	pedestal   []float32
	gains      []float64
	extraDrift []float32 // of each pixel beyond Drift, or nil
	group      frame.Shape
	hot, noisy []int
	canvases   sync.Pool
}

// canvas is what one reader needs to make a frame.
type canvas struct {
	generator rand.PCG
	random    *rand.Rand
	charge    []float32
	photons   []Photon
}

func (r Run) source(name string, of streams, frames int) (frame.Source, error) {
	if err := r.check(frames); err != nil {
		return nil, err
	}
	group, err := r.wanderingGroup()
	if err != nil {
		return nil, err
	}
	s := &source{Run: r, streams: of, group: group, gains: r.Gains(), pedestal: drawMap[float32](&r, pedestalMap, r.Pedestal, r.Spread),
		info: frame.Info{Name: name, Format: "synthetic", Shape: r.Shape, Type: frame.Uint16, Detector: frame.Moench, Frames: frames}}
	s.hot, s.noisy = r.BadPixels()
	if of == dataStreams && r.OffsetSpread != 0 {
		for i, offset := range drawMap[float32](&r, offsetMap, 0, r.OffsetSpread) {
			s.pedestal[i] += offset
		}
	}
	if of == dataStreams && r.DriftSpread != 0 {
		s.extraDrift = drawMap[float32](&r, driftMap, 0, r.Drift*r.DriftSpread)
	}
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
		if pixels := unsafeslice.As[uint16](into.Frame(i)); s.streams == dataStreams && s.Scan != (Scan{}) {
			s.count(c, first+i, pixels)
		} else {
			s.draw(c, first+i, pixels)
		}
	}
	return nil
}

func (s *source) draw(c *canvas, position int, pixels []uint16) {
	copy(c.charge, s.pedestal)
	c.photons = s.appendPhotons(c.photons[:0], &c.generator, s.streams, position)
	s.seed(&c.generator, s.streams.depths, position)
	for _, p := range c.photons {
		s.deposit(c.charge, s.gains, p, s.cloudOf(p, &c.generator))
	}
	s.addFlaws(c, position)

	s.seed(&c.generator, s.streams.noise, position)
	shift := s.shiftAt(position)
	if wander := s.Wander * c.random.NormFloat64(); s.group == s.Shape {
		shift += wander
	}
	full := s.fullADC()
	for i, charge := range c.charge {
		pixels[i] = uint16(min(max(int(float64(charge)+shift+s.Noise*c.random.NormFloat64()+0.5), 0), full))
	}
}
