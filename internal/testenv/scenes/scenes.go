// Package scenes has synthetic runs with the flaws of a real sensor, for the
// tests of each stage that takes a pedestal.
package scenes

import (
	"math"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

// Frames is the length of a scene.
const Frames = 700

// Sensor returns a 14-bit sensor without a flaw, under copper light at a flux of 0.012.
func Sensor() synth.Run {
	run := synth.Standard().Resized(frame.Shape{Rows: 40, Cols: 52})
	run.Cloud, run.Absorption, run.ADCBits, run.Photons = 0.3, 0.22, 14, 25
	return run
}

// Bright returns the sensor at a flux of 1.6, which leaves no pixel quiet.
func Bright() synth.Run {
	run := Sensor()
	run.Photons = run.Shape.Pixels() * 16 / 10
	return run
}

// Saturating returns the sensor with a few photons that fill its ADC.
func Saturating() synth.Run {
	run := Sensor()
	run.Photons, run.Lines[0], run.Lines[1] = 10, synth.Line{Energy: 1180, Share: 19}, synth.Line{Energy: 60000, Share: 1}
	return run
}

// Full is what that sensor reads when it is saturated.
const Full = 1<<14 - 1

// Scene is a run in memory, with the pedestal that the default measures for it.
type Scene struct {
	synth.Run
	Raw   []uint16
	Data  frame.Source
	Start *pedestal.Pedestal
}

// Of makes a scene of so many frames. If o.Lit, its pedestal is seen in those, and not in darks.
func Of(t testing.TB, run synth.Run, frames int, o pedestal.Options) Scene {
	t.Helper()
	s := Scene{Run: run, Raw: frame.Values[uint16](testenv.ReadAll(testenv.Must(run.Data(frames))).Pixels)}
	s.Data = testenv.Must(frame.FromMemory(run.Shape, s.Raw))
	darks := s.Data
	if !o.Lit {
		darks = testenv.Must(frame.FromMemory(run.Shape, frame.Values[uint16](testenv.ReadAll(testenv.Must(run.Darks(500))).Pixels)))
	}
	var err error
	s.Start, _, err = pedestal.Measure(t.Context(), darks, o)
	testenv.Check(t, err)
	return s
}

// Clean returns the scene without a flaw, for which a plain rule is right.
func Clean(t testing.TB) Scene {
	t.Helper()
	return Of(t, Sensor(), Frames, pedestal.Options{Threshold: pedestal.Fixed})
}

// EachFlaw runs a test on scenes that have the photons and the noise of the clean one.
func EachFlaw(t *testing.T, test func(*testing.T, Scene)) {
	for _, flaw := range []struct {
		name    string
		add     func(*synth.Run)
		noDarks bool
	}{
		{name: "offset", add: func(r *synth.Run) { r.Offset = -150 }},
		{name: "step", add: func(r *synth.Run) { r.Steps[0] = synth.Step{Position: 333, Height: 90} }},
		{name: "drift", add: func(r *synth.Run) { r.Drift, r.DriftSpread = 0.02, 0.3 }},
		{name: "rows", add: func(r *synth.Run) { r.Wander, r.CommonMode = 25, "row" }},
		{name: "blocks", add: func(r *synth.Run) { r.Wander, r.CommonMode = 12, "20x26" }},
		{name: "no darks", add: func(r *synth.Run) { r.Drift = -0.01 }, noDarks: true},
	} {
		t.Run(flaw.name, func(t *testing.T) {
			run := Sensor()
			flaw.add(&run)
			test(t, Of(t, run, Frames, pedestal.Options{Lit: flaw.noDarks}))
		})
	}
}

// Mixed returns a short scene with every flaw at once.
func Mixed(t testing.TB) Scene {
	t.Helper()
	run := Saturating()
	run.Offset, run.OffsetSpread, run.Drift, run.DriftSpread, run.Wander, run.CommonMode = 60, 30, 0.05, 0.3, 15, "column"
	run.Steps[0], run.Hot, run.Noisy = synth.Step{Position: 100, Height: -80}, synth.Hot{Pixels: 3, Late: true, Share: 0.5}, synth.Noisy{Pixels: 2, Factor: 8}
	return Of(t, run, 333, pedestal.Options{})
}

// Divisions returns options that share out the work in several ways. No batch divides the 64 frames after which a pedestal is renewed.
func Divisions(o compute.Options) (all []compute.Options) {
	for _, d := range [][2]int{{1, 7}, {2, 100}, {5, 37}} {
		o.Threads, o.Batch = d[0], d[1]
		all = append(all, o)
	}
	return all
}

// CheckCorrections fails the test unless the corrections are the scene's flaws.
func (s Scene) CheckCorrections(t testing.TB, c *pedestal.Corrections) {
	t.Helper()
	// The two ends are means over 64 frames.
	offset, drift := s.Offset+s.Drift*32, s.Drift*(Frames-64)+s.Steps[0].Height
	groups := s.CommonMode
	if s.Wander == 0 {
		groups = pedestal.NoCommonMode
	}
	if s.Start.Darks == Frames {
		offset -= s.Drift * Frames / 2 // it is against the mean of the data
	}
	if c == nil || c.Frames != Frames || math.Abs(c.Offset-offset) > 2 || math.Abs(c.Drift-drift) > 2 ||
		c.CommonMode != groups || math.Abs(c.CommonModeRMS-s.Wander) > 0.1*s.Wander || c.BrightFrames+len(c.Hot) > 0 {
		t.Errorf("want an offset of %v, a drift of %v and a common mode of %v (%s), got %+v", offset, drift, s.Wander, groups, c)
	}
}

// Peak sums up the values near an energy.
type Peak struct {
	Near, Within        float64
	count, sum, squares float64
}

// PhotonPeak returns an empty peak of whole photons.
func PhotonPeak() Peak { return Peak{Near: 1180, Within: 300} }

// NoisePeak returns an empty peak of quiet values.
func NoisePeak() Peak { return Peak{Within: 70} }

// Add counts a value so many times, if it is near.
func (p *Peak) Add(value, times float64) {
	if math.Abs(value-p.Near) < p.Within {
		p.count, p.sum, p.squares = p.count+times, p.sum+times*value, p.squares+times*value*value
	}
}

// CheckAgainst fails the test unless a peak has the clean one's count to 2%, its position to so many ADU, and its width to 5%.
func (p Peak) CheckAgainst(t testing.TB, clean Peak, adu float64) {
	t.Helper()
	position := func(p Peak) float64 { return p.sum / p.count }
	width := func(p Peak) float64 { return math.Sqrt(p.squares/p.count - position(p)*position(p)) }
	if !(math.Abs(p.count/clean.count-1) < 0.02 && math.Abs(position(p)-position(clean)) < adu && math.Abs(width(p)/width(clean)-1) < 0.05) {
		t.Errorf("%v values at %.2f ± %.2f, but the clean run has %v at %.2f ± %.2f", p.count, position(p), width(p), clean.count, position(clean), width(clean))
	}
}
