package pileup

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/photon"
)

// drawn returns energies in units of the noise, with the width that a usual sensor gives them.
func drawn(lines ...photon.Line) (energies []float64) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, line := range lines {
		for range int(20_000 * line.Share) {
			energies = append(energies, line.Energy+line.Width*(r.Float64()-0.5)+widthAt(line.Energy, 0.03)*r.NormFloat64())
		}
	}
	return energies
}

func TestLinesAreToldFromPileUpAndNoise(t *testing.T) {
	at := func(energy, share float64) photon.Line { return photon.Line{Energy: energy, Share: share} }
	for name, c := range map[string]struct {
		light []photon.Line
		flux  float64
		want  []float64
	}{
		"pile-up":      {[]photon.Line{at(68, 0.96), at(136, 0.04)}, 0.1, []float64{68}},
		"a harmonic":   {[]photon.Line{at(68, 0.96), at(136, 0.04)}, 0.002, []float64{68, 136}},
		"K-beta":       {[]photon.Line{at(68, 0.88), at(75.2, 0.12)}, 0.01, []float64{68.9}},
		"a shoulder":   {[]photon.Line{at(68, 0.95), at(54, 0.05)}, 0.01, []float64{68, 54}},
		"the dark":     {[]photon.Line{at(16, 1)}, 1e-6, nil},
		"weak photons": {[]photon.Line{at(16, 1)}, 0.01, []float64{16}},
		"a continuum":  {[]photon.Line{{Energy: 80, Width: 80, Share: 1}}, 0.01, nil},
	} {
		got := spectrumOf(drawn(c.light...), Estimate{LocalFlux: c.flux, PeakFlux: c.flux}, usualWidth).Lines
		right := len(got) == len(c.want)
		for i := 0; right && i < len(got); i++ {
			right = math.Abs(got[i].Energy/c.want[i]-1) < 0.01
		}
		if !right {
			t.Errorf("%s: got %v, want lines at %v", name, got, c.want)
		}
	}
}

func TestAGaussianCloudKeepsItsWidth(t *testing.T) {
	for _, width := range []float64{0.08, 0.15, 0.27, 0.4} {
		if cloud := Gaussian(width); !Falls(cloud) || math.Abs(Width(cloud)/width-1) > 0.02 {
			t.Errorf("%v gives %v, of %v", width, cloud, Width(cloud))
		}
	}
}

func TestTheRateOfClustersGivesTheFlux(t *testing.T) {
	const frames, flux = 1000, 0.1
	c := Census{Shape: frame.Shape{Rows: 20, Cols: 20}, Size: 3, Hits: make([]uint32, 400)}
	rate := -math.Expm1(-9*flux) / 9
	for i := range c.Hits {
		c.Hits[i] = uint32(math.Round(rate * frames))
	}
	for range frames {
		c.AddFrame(int(math.Round(rate * 400)))
	}
	if e := c.Estimate(); math.Abs(e.Flux/flux-1) > 0.02 || math.Abs(e.Lost-(1-rate/flux)) > 0.01 || math.Abs(e.Overlapped-0.8) > 0.01 || e.PeakFlux != e.LocalFlux {
		t.Errorf("got %+v", e)
	}
}
