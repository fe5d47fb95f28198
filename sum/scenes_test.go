package sum

import (
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/scenes"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/region"
	"github.com/sluice-xray/sluice/synth"
)

const aduPerKeV = 147

// pumped is a run with a tenth more light in its odd frames, and the charge that its even and odd frames truly hold.
type pumped struct {
	scenes.Scene
	truth [2]float64
}

func newPumped(t *testing.T, flux float64, frames int, flaws func(*synth.Run)) pumped {
	run := scenes.Sensor()
	run.Photons = int(flux * float64(run.Shape.Pixels()))
	ideal := run
	ideal.Noise, ideal.Spread = 0, 0
	flaws(&run)
	p := pumped{Scene: scenes.Of(t, run, frames, pedestal.Options{})}
	values := func(run synth.Run, phase int) []uint16 {
		run.Photons, run.Exposure = run.Photons*(10+phase)/10, uint64(phase)
		return frame.Values[uint16](testenv.ReadAll(testenv.Must(run.Data(frames))).Pixels)
	}
	for phase, pixels := 0, run.Shape.Pixels(); phase < 2; phase++ {
		raw, charge := values(run, phase), values(ideal, phase)
		for f := phase; f < frames; f += 2 {
			copy(p.Raw[f*pixels:][:pixels], raw[f*pixels:])
			for _, value := range charge[f*pixels:][:pixels] {
				p.truth[phase] += float64(value) - math.Round(ideal.Pedestal)
			}
		}
	}
	p.Data = testenv.Must(frame.FromMemory(run.Shape, p.Raw))
	return p
}

func subtracting(s scenes.Scene) Options {
	return Options{Wanted: Wanted{Groups: sorter(s.Data, "cycle=2"), Regions: region.Whole(s.Shape)}, Pedestal: testenv.Must(energy.FromPedestal(s.Start))}
}

func evenGain(shape frame.Shape) energy.Constants {
	return energy.Constants{Shape: shape, Planes: [][]float64{slices.Repeat([]float64{aduPerKeV}, shape.Pixels())}}
}

func total(plane []float64) (sum float64) {
	for _, value := range plane {
		sum += value
	}
	return sum
}

func (p pumped) check(t *testing.T, r *Result, aduEach float64) {
	t.Helper()
	for phase, want := range p.truth {
		if image, series := aduEach*total(r.Images[phase].Real), aduEach*r.Region(phase, 0).Sum; !(math.Abs(image/want-1) < 0.006 && math.Abs(series/want-1) < 0.006) {
			t.Errorf("phase %d has %.4f of the true charge in its image, and %.4f in its region", phase, image/want, series/want)
		}
	}
}

func TestAPumpedRunGivesTheTrueCharge(t *testing.T) {
	for _, flux := range []float64{0.01, 0.06, 0.4} {
		p := newPumped(t, flux, 300, func(r *synth.Run) {
			r.Offset, r.Drift, r.Wander, r.Steps[0] = 100, 0.02, 20, synth.Step{Position: 150, Height: 60}
		})
		o := subtracting(p.Scene)
		o.Gain = evenGain(p.Shape)
		r, s := sumOf(t, p.Data, o)
		if p.check(t, r, aduPerKeV); s.PulsedFrames != 0 {
			t.Errorf("a flux of %v has %d pulses", flux, s.PulsedFrames)
		}
	}
}

func TestAPulseIsSignalAndAStepIsNot(t *testing.T) {
	const frames, pulse = 700, 40
	p := newPumped(t, 0.06, frames, func(r *synth.Run) { r.Drift = 0.01 })
	for i := range p.Raw {
		if i/p.Shape.Pixels()%2 == 1 {
			p.Raw[i], p.truth[1] = p.Raw[i]+pulse, p.truth[1]+pulse
		}
	}
	r, s := sumOf(t, p.Data, subtracting(p.Scene))
	if p.check(t, r, 1); s.PulsedFrames != frames/2 {
		t.Errorf("%d frames were pulsed", s.PulsedFrames)
	}
	p = newPumped(t, 0.06, frames, func(r *synth.Run) {
		r.Steps[0], r.Steps[1] = synth.Step{Position: 20, Height: 50}, synth.Step{Position: 400, Height: -90}
	})
	r, _ = sumOf(t, p.Data, subtracting(p.Scene))
	p.check(t, r, 1)
}

func TestExactWithCorrectionsForAnyThreadsAndBatch(t *testing.T) {
	dense := newPumped(t, 0.45, 150, func(r *synth.Run) { r.Offset = 100 })
	for _, s := range []scenes.Scene{scenes.Mixed(t), dense.Scene} {
		run := func(how compute.Options, photon float64) (*Result, []Value) {
			var series []Value
			o := subtracting(s)
			o.Compute, o.Gain, o.PhotonEnergy = how, evenGain(s.Shape), photon
			o.EachFrame = func(p *Point) error { series = append(series, p.Regions...); return nil }
			r, _ := sumOf(t, s.Data, o)
			return r, series
		}
		for _, photon := range []float64{0, 8} {
			want, wantedSeries := run(compute.Options{Device: compute.CPU, Plain: true, Threads: 1}, photon)
			testenv.EachBackend(t, func(t *testing.T, _ string, o compute.Options) {
				for _, o := range scenes.Divisions(o) {
					if got, series := run(o, photon); !reflect.DeepEqual(got, want) || fmt.Sprint(series) != fmt.Sprint(wantedSeries) {
						t.Errorf("%+v gives other sums", o)
					}
				}
			})
		}
	}
}

func TestAJungfrauGivesTheSumOfItsEnergies(t *testing.T) {
	const frames = 40
	shape := frame.Shape{Rows: 10, Cols: 13}
	j := testenv.RandomJungfrau(rand.New(rand.NewPCG(5, 6)), shape.Pixels(), frames, energy.Stages, 0.05)
	src := testenv.Must(frame.FromMemory(shape, j.Raw))
	for _, photon := range []float64{0, 8} {
		o := Options{Wanted: Wanted{Mask: frame.Mask{Shape: shape, Bad: j.Masked}}, PhotonEnergy: photon,
			Pedestal: energy.Constants{Shape: shape, Planes: j.Pedestal}, Gain: energy.Constants{Shape: shape, Planes: j.Gain}}
		var values []float32
		testenv.Must(energy.Convert(t.Context(), src, o.Pedestal, o.Gain, frame.SinkFunc(func(b frame.Batch) error {
			values = append(values, frame.Values[float32](b.Pixels)...)
			return nil
		}), energy.Options{Mask: o.Mask, PhotonEnergy: photon}))
		r, _ := sumOf(t, src, o)
		means := make([]float64, shape.Pixels())
		r.Mean(0, means)
		for pixel, mean := range means {
			var sum, present float64
			for at := pixel; at < len(values); at += len(means) {
				if value := float64(values[at]); !math.IsNaN(value) && (photon == 0 || value < math.MaxInt32) {
					sum, present = sum+value, present+1
				}
			}
			if float64(r.Present(0, pixel)) != present || math.Abs(mean-sum/present) > 1e-4 {
				t.Fatalf("pixel %d has a mean of %v in %d frames, want %v in %v", pixel, mean, r.Present(0, pixel), sum/present, present)
			}
		}
	}
}

func TestDoublePixelsAreSharedOut(t *testing.T) {
	shape := frame.Shape{Rows: 1, Cols: 4}
	src := testenv.Must(frame.FromMemory(shape, []uint16{108, frame.Absent, frame.Absent, 103, frame.Absent, frame.Absent, frame.Absent, 103}))
	info, nan := src.Info(), math.NaN()
	info.Validity.Flags = []frame.PixelFlags{0, frame.GapPixel, frame.GapPixel, 0}
	info.Layout = &frame.Layout{Shape: shape, Unshared: true, Doubles: []frame.DoublePixel{{Covers: [4]int32{0, 1}, Count: 2}}}
	r, _ := sumOf(t, frame.Wrap(src, info, frame.Changes{}), Options{Pedestal: energy.Constants{Shape: shape, Planes: [][]float64{{100, nan, nan, 100}}}})
	if !slices.Equal(r.Images[0].Real, []float64{4, 4, 0, 6}) || !slices.Equal(r.Masked, []bool{false, false, true, false}) || r.Present(0, 1) != 1 {
		t.Errorf("%+v", r)
	}
}

func TestCalibratedFramesTakeAPedestalAndGiveCounts(t *testing.T) {
	shape := frame.Shape{Rows: 1, Cols: 3}
	src := testenv.Must(frame.FromMemory(shape, []float32{9, 17, 1, float32(math.NaN()), 26, 1}))
	o := Options{Pedestal: energy.Constants{Shape: shape, Planes: [][]float64{{1, 1, math.NaN()}}}}
	if r, _ := sumOf(t, src, o); !slices.Equal(r.Images[0].Real, []float64{8, 41, 0}) || r.AbsentValues != 1 || !r.Masked[2] {
		t.Errorf("%+v", r)
	}
	o.PhotonEnergy = 8
	if r, _ := sumOf(t, src, o); !slices.Equal(r.Images[0].Whole, []int64{1, 5, 0}) || r.AbsentValues != 1 {
		t.Errorf("%+v", r)
	}
}

func TestExactWithAbsentValuesAndMaskedPixels(t *testing.T) {
	p, rng := newPumped(t, 0.06, 150, func(*synth.Run) {}), rand.New(rand.NewPCG(9, 10))
	for range 3000 {
		at := rng.IntN(len(p.Raw))
		copy(p.Raw[at:], slices.Repeat([]uint16{frame.Absent}, 1+rng.IntN(40)))
	}
	mask := frame.Mask{Shape: p.Shape, Bad: make([]bool, p.Shape.Pixels())}
	for pixel := range mask.Bad {
		mask.Bad[pixel] = rng.IntN(50) == 0
	}
	run := func(how compute.Options, regions *region.Set, photon float64) *Result {
		o := subtracting(p.Scene)
		o.Compute, o.Mask, o.Regions, o.Gain, o.PhotonEnergy = how, mask, regions, evenGain(p.Shape), photon
		r, _ := sumOf(t, p.Data, o)
		return r
	}
	regions := testenv.Must(region.FromRectangles(p.Shape, image.Rect(2, 5, 14, 8), image.Rect(1, 6, p.Shape.Cols-2, 20)))
	for _, photon := range []float64{0, 8} {
		want := run(compute.Options{Device: compute.CPU, Plain: true}, regions, photon)
		testenv.EachBackend(t, func(t *testing.T, _ string, o compute.Options) {
			o.Batch = 7
			if got := run(o, regions, photon); !reflect.DeepEqual(got, want) {
				t.Errorf("photons of %v give other sums with a region", photon)
			}
			if got := run(o, nil, photon); !reflect.DeepEqual(got.Images, want.Images) || got.AbsentValues != want.AbsentValues || got.AbsentValues == 0 {
				t.Errorf("photons of %v give other sums, with %d absent values for %d", photon, got.AbsentValues, want.AbsentValues)
			}
		})
	}
}
