package calib_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/calib"
	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/testenv"
)

// sensor makes spectra and clusters photon by photon, without frames.
type sensor struct {
	shape         frame.Shape
	gains, noise  []float64
	cloud, offset float64
	photons       int // of each line in each pixel
	random        *rand.Rand
}

func newSensor(cloud float64) *sensor {
	s := &sensor{shape: frame.Shape{Rows: 9, Cols: 12}, cloud: cloud, photons: 1500, random: rand.New(rand.NewPCG(1, 2))}
	for range s.shape.Pixels() {
		s.gains, s.noise = append(s.gains, 147*(1+0.05*s.random.NormFloat64())), append(s.noise, 17.5)
	}
	return s
}

// shares splits a photon among three pixels in a row.
func (s *sensor) shares() [3]float64 {
	x := s.random.Float64()
	left, right := math.Erfc(x/s.cloud/math.Sqrt2)/2, math.Erfc((1-x)/s.cloud/math.Sqrt2)/2
	return [3]float64{left, 1 - left - right, right}
}

func (s *sensor) spectra(quantity hist.Quantity, axis hist.Axis, energies ...float64) *hist.Histogram {
	h := testenv.Must(hist.New(s.shape, axis, quantity))
	h.Whole, h.Frames = quantity == hist.Raw, int64(s.photons*(4+len(energies)))
	for pixel, gain := range s.gains {
		add := func(value float64) {
			value += s.noise[pixel] * s.random.NormFloat64()
			if h.Whole {
				value = math.Round(value + 4400 + 3.7*float64(pixel))
			}
			h.Add(pixel, value)
		}
		for range s.photons {
			for _, energy := range energies {
				add((s.offset + gain*energy) * s.shares()[1] * s.shares()[1])
			}
			for range 4 {
				add(0)
			}
		}
	}
	return h
}

// oneFrame returns 3×3 clusters of int32 as a source.
func oneFrame(records []byte) cluster.Source {
	b := new(cluster.Batch)
	b.Reset(cluster.Layout{Size: 3, Type: frame.Int32})
	b.Append(cluster.Frame{Layout: b.Layout(), Records: records})
	return cluster.FromMemory(b)
}

func (s *sensor) clusters(energies ...float64) cluster.Source {
	var words []int32
	for i := range s.photons * len(energies) {
		for pixel, gain := range s.gains {
			if gain == 0 {
				continue
			}
			x, y, across, down := pixel%s.shape.Cols, pixel/s.shape.Cols, s.shares(), s.shares()
			words = append(words, int32(x|y<<16))
			for cell := range 9 {
				value := 0.0
				if x, y := x+cell%3-1, y+cell/3-1; x >= 0 && x < s.shape.Cols && y >= 0 && y < s.shape.Rows {
					at := y*s.shape.Cols + x
					value = s.gains[at]*energies[i%len(energies)]*across[cell%3]*down[cell/3] + s.noise[at]*s.random.NormFloat64()
				}
				words = append(words, int32(math.Round(value)))
			}
		}
	}
	return oneFrame(unsafeslice.Bytes(words))
}

func fromSpectra(h *hist.Histogram, energies ...float64) *calib.Peaks {
	return testenv.Must(calib.FromSpectra(context.Background(), h, calib.Options{Energies: energies}))
}

// check demands an rms error of the gains, and that just the given pixels have none.
func (s *sensor) check(t *testing.T, c *calib.Calibration, limit float64, failed ...int) {
	t.Helper()
	squares := 0.0
	for pixel, gain := range c.Gain {
		if math.IsNaN(gain) != slices.Contains(failed, pixel) {
			t.Errorf("pixel %d has the gain %v and is %v; the truth is %v", pixel, gain, c.Status[pixel], s.gains[pixel])
		} else if !math.IsNaN(gain) {
			off := gain/s.gains[pixel] - 1
			squares += off * off
		}
	}
	if rms := math.Sqrt(squares / float64(len(c.Gain)-len(failed))); !(rms < limit) {
		t.Errorf("the gains are off by %.2f%% rms", 100*rms)
	}
}

var usual = hist.Axis{Bins: 200, Lo: -200, Hi: 1800}

func TestAnySensibleAxisGivesTheGains(t *testing.T) {
	testenv.Long(t)
	for _, c := range []struct {
		quantity hist.Quantity
		axis     hist.Axis
		noise    calib.NoiseSource
	}{
		{hist.Subtracted, usual, calib.NoisePeak},
		{hist.Subtracted, hist.Axis{Bins: 4000, Lo: -200, Hi: 3800}, calib.NoisePeak},
		{hist.Subtracted, hist.Axis{Bins: 40, Lo: -200, Hi: 1800}, calib.PhotonWidth},
		{hist.Subtracted, hist.Axis{Bins: 150, Lo: 0, Hi: 1500}, calib.NoisePeak},
		{hist.Subtracted, hist.Axis{Bins: 100, Lo: 700, Hi: 1600}, calib.PhotonWidth},
		{hist.Raw, hist.Axis{Bins: 2000, Lo: 4000, Hi: 7000}, calib.NoisePeak}, // bins of one or two values
		{hist.Raw, hist.Axis{Bins: 5000, Lo: 4000, Hi: 7000}, calib.NoisePeak}, // of one or none
	} {
		s := newSensor(0.08)
		s.photons = 600
		got := testenv.Must(calib.Combine(fromSpectra(s.spectra(c.quantity, c.axis, 8.05), 8.05)))
		s.check(t, got, 0.003)
		if noise := robust.Median(got.Noise); got.NoiseSource != c.noise || c.noise == calib.NoisePeak && math.Abs(noise-17.5) > 0.3 || got.Offset != nil {
			t.Errorf("%v: a noise of %v from %s", c, noise, got.NoiseSource)
		}
	}
}

func TestSharedChargeDoesNotLowerTheGains(t *testing.T) {
	testenv.Long(t)
	for _, cloud := range []float64{0.03, 0.08, 0.13} {
		s := newSensor(cloud)
		p := fromSpectra(s.spectra(hist.Subtracted, usual, 8.05), 8.05)
		if bias := robust.Median(testenv.Must(calib.Combine(p)).Gain)/robust.Median(s.gains) - 1; math.Abs(bias) > 0.002 || math.Abs(p.Cloud-cloud) > 0.015 {
			t.Errorf("a cloud of %v is taken for %.3f, and biases the gains by %.2f%%", cloud, p.Cloud, 100*bias)
		}
	}
}

func TestBadPixelsAreNamed(t *testing.T) {
	s := newSensor(0.08)
	s.gains[3], s.noise[20], s.gains[30], s.noise[30], s.gains[40] = 0, 60, 0, 0, 147/2
	h := s.spectra(hist.Subtracted, usual, 8.05)
	clear(h.Spectrum(7))
	for range 100 { // two photons at once look like one of a normal pixel
		h.Add(40, 147*8.05+17.5*s.random.NormFloat64())
	}
	c := testenv.Must(calib.Combine(fromSpectra(h, 8.05)))
	s.check(t, c, 0.003, 3, 7, 30, 40)
	want := make([]calib.Status, s.shape.Pixels())
	want[3], want[7], want[20], want[30], want[40] = calib.NoPhotonPeak, calib.Empty, calib.Noisy, calib.NoPhotonPeak, calib.NoPhotonPeak
	if bad := c.Mask().Bad; !slices.Equal(c.Status, want) || !bad[20] || bad[21] {
		t.Errorf("got %v", c.Status)
	}
}

func TestSeveralLinesGiveAnOffset(t *testing.T) {
	testenv.Long(t)
	s, axis := newSensor(0.06), hist.Axis{Bins: 400, Lo: -200, Hi: 3800}
	s.offset = -40
	for name, exposures := range map[string][]*calib.Peaks{
		"apart":    {fromSpectra(s.spectra(hist.Subtracted, axis, 17.48), 17.48), fromSpectra(s.spectra(hist.Subtracted, usual, 6.4), 6.4)},
		"together": {fromSpectra(s.spectra(hist.Subtracted, axis, 6.4, 11.9, 17.48), 17.48, 6.4, 11.9)},
	} {
		c := testenv.Must(calib.Combine(exposures...))
		s.check(t, c, 0.003)
		if math.Abs(robust.Median(c.Offset)-s.offset) > 3 {
			t.Errorf("%s: the offset is %v", name, robust.Median(c.Offset))
		}
	}
}

// The spread of the gains merges these lines in the sum of all pixels.
func TestCloseLinesComeApart(t *testing.T) {
	testenv.Long(t)
	s := newSensor(0.06)
	h := s.spectra(hist.Subtracted, usual, 8.05, 8.05, 8.05, 8.05, 8.9)
	s.check(t, testenv.Must(calib.Combine(fromSpectra(h, 8.05))), 0.002)
	s.check(t, testenv.Must(calib.Combine(fromSpectra(h, 8.05, 8.9))), 0.02)
}

func TestNearChoosesAWeakerLine(t *testing.T) {
	testenv.Long(t)
	s := newSensor(0.06)
	h := s.spectra(hist.Subtracted, usual, 4.5, 4.5, 8.05)
	s.check(t, testenv.Must(calib.Combine(testenv.Must(calib.FromSpectra(t.Context(), h, calib.Options{Energies: []float64{8.05}, Near: 1100})))), 0.003)
}

func TestSpectraThatCannotGiveAGainSaySo(t *testing.T) {
	testenv.Long(t)
	s, few := newSensor(0.08), newSensor(0.08)
	s.photons, few.photons = 400, 15
	for _, c := range []struct {
		want     string
		h        *hist.Histogram
		energies []float64
	}{
		{"must reach well past it", s.spectra(hist.Subtracted, hist.Axis{Bins: 100, Lo: -100, Hi: 900}, 8.05), nil},
		{"must reach well past it", s.spectra(hist.Subtracted, usual), nil},
		{"clusters", newSensor(0.27).spectra(hist.Subtracted, usual, 8.05), nil},
		{"too wide", s.spectra(hist.Subtracted, hist.Axis{Bins: 12, Lo: -200, Hi: 2200}, 8.05), nil},
		{"most raw values lie below", s.spectra(hist.Raw, hist.Axis{Bins: 200, Lo: 5200, Hi: 6500}, 8.05), nil},
		{"nothing was counted", s.spectra(hist.Subtracted, hist.Axis{Bins: 10, Lo: 5000, Hi: 6000}, 8.05), nil},
		{"too few photons", few.spectra(hist.Subtracted, usual, 8.05), nil},
		{"there are peaks at", s.spectra(hist.Subtracted, usual, 8.05), []float64{4.5}},
	} {
		_, err := calib.FromSpectra(t.Context(), c.h, calib.Options{Energies: append(c.energies, 8.05)})
		if !errors.Is(err, calib.ErrNoPeak) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}

func TestAnyCountsGiveAResultOrAnError(t *testing.T) {
	testenv.Long(t)
	random := rand.New(rand.NewPCG(3, 4))
	for range 80 {
		lo := float64(random.IntN(400) - 200)
		axis := hist.Axis{Bins: 1 + random.IntN(60), Lo: lo, Hi: lo + math.Exp(8*random.Float64()-1)}
		h := testenv.Must(hist.New(frame.Shape{Rows: 1, Cols: 1 + random.IntN(4)}, axis, []hist.Quantity{hist.Raw, hist.Subtracted, hist.Sums}[random.IntN(3)]))
		h.Whole = random.IntN(2) == 0
		for i := range h.Counts {
			h.Counts[i] = uint32(math.Pow(random.Float64(), 8) * 1e4)
		}
		p, err := calib.FromSpectra(t.Context(), h, calib.Options{Energies: []float64{8, 16}[:1+random.IntN(2)]})
		if err == nil {
			_, err = calib.Combine(p)
		}
		if err != nil && !errors.Is(err, calib.ErrNoPeak) {
			t.Fatalf("%+v: %v", h, err)
		}
	}
}

func TestSubtractedSpectraWithoutANoisePeakAreRefused(t *testing.T) {
	for _, energies := range [][]float64{{8.05}, {4.5, 4.5, 8.05}} {
		for _, axis := range []hist.Axis{usual, {Bins: 150, Lo: 0, Hi: 1500}, {Bins: 1000, Lo: -10, Hi: 1500}} {
			s := newSensor(0.08)
			h := testenv.Must(hist.New(s.shape, axis, hist.Subtracted))
			for i := range 300 * len(s.gains) * len(energies) {
				pixel := i / len(energies) % len(s.gains)
				h.Add(pixel, s.gains[pixel]*energies[i%len(energies)]+17.5*s.random.NormFloat64())
			}
			_, err := calib.FromSpectra(t.Context(), h, calib.Options{Energies: []float64{8.05}})
			testenv.WantError(t, err, "have none although their range holds 0")
		}
	}
}

func TestAnyPeaksGiveAResultOrAnError(t *testing.T) {
	testenv.Long(t)
	random := rand.New(rand.NewPCG(5, 6))
	for range 300 {
		axis := hist.Axis{Bins: 1 + random.IntN(400), Lo: float64(100 * (random.IntN(4) - 2)), Hi: 200 + 2000*random.Float64()}
		h := testenv.Must(hist.New(frame.Shape{Rows: 1, Cols: 1 + random.IntN(4)}, axis, []hist.Quantity{hist.Raw, hist.Subtracted, hist.Sums}[random.IntN(3)]))
		h.Whole, h.Frames = random.IntN(2) == 0, int64(1000*random.IntN(2))
		for range random.IntN(4) {
			mu, sigma := float64(random.IntN(4))*500*random.Float64(), math.Exp(7*random.Float64()-1)
			for range random.IntN(20_000) {
				h.Add(random.IntN(h.Cols), mu+sigma*random.NormFloat64())
			}
		}
		if _, err := calib.FromSpectra(t.Context(), h, calib.Options{Energies: []float64{8, 16}[:1+random.IntN(2)]}); err != nil && !errors.Is(err, calib.ErrNoPeak) {
			t.Fatalf("%+v: %v", h.Description, err)
		}
	}
}

func TestSaturatedClustersAreLeftOut(t *testing.T) {
	testenv.Long(t)
	s := newSensor(0.27)
	s.photons = 300
	clean := s.clusters(8.05)
	records := slices.Clone(testenv.Must(clean.ReadFrame(0, new(cluster.Batch))).Records)
	for i := range int32(3000) {
		records = append(records, unsafeslice.Bytes([]int32{i%12 | i%9<<16, -90, 0, 0, 0, cluster.Saturated, 40, 0, 40, 0})...)
	}
	o := calib.Options{Energies: []float64{8.05}}
	want, got := testenv.Must(calib.FromClusters(t.Context(), clean, o)), testenv.Must(calib.FromClusters(t.Context(), oneFrame(records), o))
	if !slices.Equal(got.Lines[0].Position, want.Lines[0].Position) || !slices.Equal(got.Noise, want.Noise) {
		t.Error("saturated clusters changed the result")
	}
}

func TestClustersGiveUnmixedGains(t *testing.T) {
	testenv.Long(t)
	s := newSensor(0.27)
	s.photons = 1000
	s.gains[41], s.noise[41], s.noise[80] = 0, 0, 25
	from := s.clusters(8.05)
	p := testenv.Must(calib.FromClusters(t.Context(), from, calib.Options{Energies: []float64{8.05}, Threads: 1}))
	c := testenv.Must(calib.Combine(p))
	s.check(t, c, 0.005, 41)
	if c.Shape != s.shape || c.Status[41] != calib.Empty || math.Abs(robust.Median(c.Noise)-17.5) > 0.5 || math.Abs(c.Noise[80]-25) > 2 {
		t.Errorf("shape %v, status %v, noise %v", c.Shape, c.Status[41], c.Noise)
	}
	again := testenv.Must(calib.FromClusters(t.Context(), from, calib.Options{Shape: s.shape, Energies: []float64{8.05}, Threads: 3}))
	if !slices.Equal(unsafeslice.Bytes(again.Lines[0].Position), unsafeslice.Bytes(p.Lines[0].Position)) {
		t.Error("the threads changed the result")
	}
	if _, err := calib.FromClusters(t.Context(), from, calib.Options{Shape: frame.Shape{Rows: 12, Cols: 9}, Energies: []float64{8.05}}); err == nil || !strings.Contains(err.Error(), "outside") {
		t.Errorf("a wrong shape gave %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := calib.FromClusters(ctx, from, calib.Options{Shape: s.shape, Energies: []float64{8.05}}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestClustersOfTwoLines(t *testing.T) {
	testenv.Long(t)
	s := newSensor(0.27)
	s.photons = 1000
	p := testenv.Must(calib.FromClusters(t.Context(), s.clusters(6.4, 17.48), calib.Options{Shape: s.shape, Energies: []float64{6.4, 17.48}}))
	s.check(t, testenv.Must(calib.Combine(p)), 0.008)
}

func TestUnknownStatusHasAName(t *testing.T) {
	if got := calib.Status(99).String(); got != "status 99" {
		t.Errorf("got %q", got)
	}
}
