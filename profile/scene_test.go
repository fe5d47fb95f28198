package profile_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/photon"
	"github.com/sluice-xray/sluice/profile"
	"github.com/sluice-xray/sluice/region"
)

const side = 96

var sensor = frame.Shape{Rows: side, Cols: side}

// scene draws photons around a parabola through the sensor's middle.
type scene struct {
	*rand.Rand
	degrees, curvature float64
	batch              photon.Batch
}

func newScene(degrees, curvature float64) *scene {
	return &scene{Rand: rand.New(rand.NewPCG(1, math.Float64bits(degrees))), degrees: degrees, curvature: curvature}
}

func (s *scene) add(x, y float64) {
	if x >= 0 && x < side && y >= 0 && y < side {
		if len(s.batch.Photons())%100 == 0 {
			s.batch.Add(uint64(s.batch.Len()), 0)
		}
		s.batch.Append(photon.Photon{X: x, Y: y, Energy: 1, Shared: 1})
	}
}

func (s *scene) addAt(along, across float64) {
	sin, cos := math.Sincos(s.degrees * math.Pi / 180)
	across += s.curvature * along * along / 2
	s.add(side/2+along*cos-across*sin, side/2+along*sin+across*cos)
}

func (s *scene) normal(mean, sigma float64) func() float64 {
	return func() float64 { return mean + sigma*s.NormFloat64() }
}

func (s *scene) between(lo, hi float64) float64 { return lo + (hi-lo)*s.Float64() }

func (s *scene) line(photons int, across func() float64) *scene {
	for range photons {
		s.addAt(s.between(-side/2, side/2), across())
	}
	return s
}

func (s *scene) flat(photons int) *scene {
	for range photons {
		s.add(s.between(0, side), s.between(0, side))
	}
	return s
}

func (s *scene) spot(photons int, x, y, sigma float64) *scene {
	for range photons {
		s.add(s.normal(x, sigma)(), s.normal(y, sigma)())
	}
	return s
}

// edge lights a band of 16 pixels. light is from 0 to 1.
func (s *scene) edge(photons int, dark float64, blur func() float64, light func(along, across float64) float64) *scene {
	for range photons {
		along, across := s.between(-side/2, side/2), s.between(-8, 8)
		if (across > 0 || s.Float64() < dark) && (light == nil || s.Float64() < light(along, across)) {
			s.addAt(along, across+blur())
		}
	}
	return s
}

func (s *scene) try(t *testing.T, o profile.Options) (*profile.Profile, error) {
	return profile.Measure(t.Context(), []photon.Source{photon.FromMemory(&s.batch)}, sensor, o)
}

// measure also checks that every photon is accounted for.
func (s *scene) measure(t *testing.T, o profile.Options) *profile.Profile {
	t.Helper()
	p, err := s.try(t, o)
	if err != nil {
		t.Fatal(err)
	}
	if l := p.LeftOut; int(p.Photons+l.Ungrouped+l.NotChosen+l.OutsideRegion+l.InHotSpots+l.Masked+l.BeyondBins) != len(s.batch.Photons()) {
		t.Errorf("%d photons and %+v are not %d", p.Photons, l, len(s.batch.Photons()))
	}
	return p
}

func near(t *testing.T, what string, got, want, within float64) {
	t.Helper()
	if !(math.Abs(got-want) <= within) {
		t.Errorf("%s is %.5g, not %.5g ± %.2g", what, got, want, within)
	}
}

// band returns the pixels within a distance of the parabola.
func (s *scene) band(t *testing.T, half float64) *region.Set {
	sin, cos := math.Sincos(s.degrees * math.Pi / 180)
	labels := make([]float64, sensor.Pixels())
	for i := range labels {
		x, y := float64(i%side)+0.5-side/2, float64(i/side)+0.5-side/2
		if along := x*cos + y*sin; math.Abs(y*cos-x*sin-s.curvature*along*along/2) < half && math.Abs(along) < side/2-1 {
			labels[i] = 1
		}
	}
	set, err := region.FromLabels(sensor, labels)
	if err != nil {
		t.Fatal(err)
	}
	return set
}
