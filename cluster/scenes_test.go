package cluster_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

// sensor is a synthetic one under copper light at a flux of 0.012, without a flaw in its pedestal.
func sensor() synth.Run {
	run := synth.Standard().Resized(frame.Shape{Rows: 64, Cols: 64})
	run.Cloud, run.Absorption, run.GainSpread, run.ADCBits = 0.3, 0.22, 0.03, 14
	run.Photons = atFlux(run, 0.012)
	return run
}

func atFlux(run synth.Run, flux float64) int { return int(flux * float64(run.Shape.Pixels())) }

// search takes the data for darks if there are to be none.
func search(t *testing.T, run synth.Run, darks, frames int, measuring pedestal.Options, o cluster.Options) found {
	t.Helper()
	data, err := run.Data(frames)
	testenv.Check(t, err)
	first, err := run.Darks(darks)
	if measuring.Lit = darks == 0; measuring.Lit {
		first, err = frame.Slice(data, 0, pedestal.DefaultSamples)
	}
	testenv.Check(t, err)
	start, _, err := pedestal.Measure(t.Context(), first, measuring)
	testenv.Check(t, err)
	return find(t, data, start, o)
}

func byDefault(t *testing.T, run synth.Run, darks, frames int) found {
	t.Helper()
	return search(t, run, darks, frames, pedestal.Options{}, cluster.Options{})
}

// peak returns the clusters in some frames, and the mean and σ of the sums near a photon's.
func (f found) peak(first, end int) (clusters int, position, width float64) {
	var n, sum, squares float64
	for position := first; position < end; position++ {
		one := f.frames[position]
		for i := range one.Len() {
			if total := one.At(i).Sum(); math.Abs(total-1180) < 300 {
				n, sum, squares = n+1, sum+total, squares+total*total
			}
		}
		clusters += one.Len()
	}
	return clusters, sum / n, math.Sqrt(squares/n - sum*sum/n/n)
}

// A scene has the photons and the noise of the clean run. That is searched with the
// plain rule, which is right for it.
func TestScenesGiveTheCleanRun(t *testing.T) {
	testenv.Long(t)
	type scene struct {
		name       string
		flaw       func(*synth.Run)
		darks      int
		first, end int
		commonMode string
	}
	scenes := []scene{
		{"nothing", func(*synth.Run) {}, 1000, 0, 500, "none"},
		{"no darks", func(*synth.Run) {}, 0, 0, 500, "none"},
		{"few darks", func(*synth.Run) {}, 100, 0, 500, "none"},
		{"each pixel off by 50", func(r *synth.Run) { r.OffsetSpread = 50 }, 1000, 1000, 1500, "none"},
		{"each pixel off by 150", func(r *synth.Run) { r.OffsetSpread = 150 }, 1000, 1000, 1500, "none"},
		{"each pixel off by 80, and rows", func(r *synth.Run) { r.OffsetSpread, r.Wander, r.CommonMode = 80, 20, "row" }, 1000, 1000, 1500, "row"},
		{"each pixel off by 200, and columns", func(r *synth.Run) { r.OffsetSpread, r.Wander, r.CommonMode = 200, 50, "column" }, 1000, 1000, 1500, "column"},
		{"each pixel off by 50, and wild rows", func(r *synth.Run) { r.OffsetSpread, r.Wander, r.CommonMode = 50, 50, "row" }, 1000, 1000, 1500, "row"},
		{"each pixel off by 120, and a wild frame", func(r *synth.Run) { r.OffsetSpread, r.Offset, r.Wander = 120, 200, 50 }, 1000, 1000, 1500, "frame"},
		{"everything", func(r *synth.Run) {
			r.Offset, r.OffsetSpread, r.Drift, r.DriftSpread, r.Wander, r.CommonMode = -120, 50, 0.02, 0.3, 25, "16x32"
			r.Steps[0], r.DarkPhotons = synth.Step{Position: 1100, Height: 90}, atFlux(*r, 0.05)
		}, 1000, 1000, 1500, "16x32"},
		{"no darks, with drift, a step and rows", func(r *synth.Run) {
			r.Drift, r.DriftSpread, r.Wander, r.CommonMode, r.Steps[0] = 0.02, 0.3, 20, "row", synth.Step{Position: 10, Height: 100}
		}, 0, 0, 500, "row"},
	}
	add := func(name string, value any, first int, commonMode string, flaw func(*synth.Run)) {
		scenes = append(scenes, scene{fmt.Sprint(name, " ", value), flaw, 1000, first, first + 500, commonMode})
	}
	for _, adu := range []float64{30, -30, 300, -300} {
		add("offset", adu, 0, "none", func(r *synth.Run) { r.Offset = adu })
	}
	for _, adu := range []float64{40, -200} {
		add("step", adu, 333, "none", func(r *synth.Run) { r.Steps[0] = synth.Step{Position: 333, Height: adu} })
	}
	for _, rate := range []float64{0.004, 0.02, -0.02} {
		add("drift", rate, 3000, "none", func(r *synth.Run) { r.Drift, r.DriftSpread = rate, 0.3 })
	}
	for _, groups := range []string{"frame", "row", "column", "32x8"} {
		for _, adu := range []float64{8, 50} {
			add(groups, adu, 0, groups, func(r *synth.Run) { r.Wander, r.CommonMode = adu, groups })
		}
	}
	for _, flux := range []float64{0.02, 0.1} {
		add("darks at a flux of", flux, 0, "none", func(r *synth.Run) { r.DarkPhotons = atFlux(*r, flux) })
	}
	clean := search(t, sensor(), 1000, 3500, pedestal.Options{Threshold: cluster.Fixed}, cluster.Options{Threshold: cluster.Fixed})
	for _, s := range scenes {
		t.Run(s.name, func(t *testing.T) {
			run := sensor()
			s.flaw(&run)
			got := byDefault(t, run, s.darks, max(s.end, 1000))
			clusters, position, width := got.peak(s.first, s.end)
			wantClusters, wantPosition, wantWidth := clean.peak(s.first, s.end)
			more, higher, wider := float64(clusters)/float64(wantClusters)-1, position/wantPosition-1, width/wantWidth-1
			t.Logf("clusters %+.2f%%, position %+.3f%%, width %+.2f%%; %+v", 100*more, 100*higher, 100*wider, got.Corrections.Restarts)
			if !(math.Abs(more) < 0.02 && math.Abs(higher) < 0.004 && math.Abs(wider) < 0.05) {
				t.Error("that is not the clean run")
			}
			if c := got.Corrections; c.CommonMode != s.commonMode || len(c.Hot) > 0 || c.BrightFrames > 200 {
				t.Errorf("the common mode is %q, with the hot pixels %v and %d bright frames", c.CommonMode, c.Hot, c.BrightFrames)
			}
			if s.name == "nothing" && wider > 0.01 {
				t.Error("the corrections widen the peak of a sound sensor")
			}
		})
	}
}

func TestCorrectionsAreReported(t *testing.T) {
	testenv.Long(t)
	run := sensor()
	run.Offset, run.Drift, run.Wander, run.CommonMode = 120, -0.01, 12, "column"
	c := byDefault(t, run, 300, 2064).Corrections
	if math.Abs(c.Offset-119.7) > 1 || math.Abs(c.Drift+20) > 1 || math.Abs(c.CommonModeRMS-12) > 0.6 || c.Frames != 2064 {
		t.Errorf("got %+v", c)
	}
	for i, shift := range c.Shift {
		if want := 120 - 0.01*float64(min(i*c.ShiftFrames+c.ShiftFrames/2, 2064)); math.Abs(shift-want) > 2 {
			t.Errorf("point %d is %v, not %v", i, shift, want)
		}
	}
}

func TestNoCommonModeLeavesItInButFollowsAnOffset(t *testing.T) {
	testenv.Long(t)
	for _, groups := range []string{"row", "frame"} {
		run := sensor()
		run.Offset, run.Wander, run.CommonMode = 300, 12, groups
		got := search(t, run, 500, 500, pedestal.Options{CommonMode: "none"}, cluster.Options{})
		_, position, width := got.peak(0, 500)
		if _, _, corrected := byDefault(t, run, 500, 500).peak(0, 500); width < 1.25*corrected || math.Abs(position-1180) > 20 || got.Corrections.CommonMode != "none" {
			t.Errorf("%s: a peak at %v of width %v, against %v", groups, position, width, corrected)
		}
	}
}

func TestDarksThatAreTooBrightAreRefused(t *testing.T) {
	testenv.Long(t)
	for _, flux := range []float64{0.3, 0.5, 1.6, 5} {
		run := sensor()
		run.DarkPhotons = atFlux(run, flux)
		darks, err := run.Darks(100)
		testenv.Check(t, err)
		if _, _, err := pedestal.Measure(t.Context(), darks, pedestal.Options{}); err == nil || !strings.Contains(err.Error(), "too bright") {
			t.Errorf("at a flux of %v: %v", flux, err)
		}
	}
}

// Rows this short make no group, so the rough shifts of a few together skew the quiet values.
func TestAnUncorrectedCommonModeIsNotTakenForLight(t *testing.T) {
	testenv.Long(t)
	run := sensor().Resized(frame.Shape{Rows: 101, Cols: 13})
	run.Wander, run.CommonMode = 20, "row"
	if start, _ := measure(t, load(run.Darks(1000)), pedestal.Options{}); start.Auto.Groups != (frame.Shape{Rows: 3, Cols: 13}) {
		t.Errorf("the groups are %v", start.Auto.Groups)
	}
}

func TestDarksWithTheShutterOpenAtFirst(t *testing.T) {
	testenv.Long(t)
	run := sensor()
	run.Wander, run.CommonMode = 20, "row"
	want := byDefault(t, run, 1000, 300)
	for _, lit := range []int{30, 400} {
		bright := run
		bright.DarkPhotons = atFlux(run, 1)
		darks := load(run.Darks(1000))
		copy(darks.pixels, load(bright.Darks(lit)).pixels)
		start, _ := measure(t, darks, pedestal.Options{})
		got := find(t, testenv.Must(run.Data(300)), start, cluster.Options{})
		if math.Abs(float64(got.Clusters)/float64(want.Clusters)-1) > 0.002 || len(got.Health.Hot) > 0 || got.Corrections.CommonMode != "row" {
			t.Errorf("with %d lit darks: %d clusters for %d, and %+v", lit, got.Clusters, want.Clusters, got.Corrections)
		}
	}
}

func TestWhatIsNotCorrectedAtOnceIsNamed(t *testing.T) {
	run := sensor()
	run.Wander, run.CommonMode, run.OffsetSpread = 20, "row", 100
	darks, columns := load(run.Darks(100)), rand.New(rand.NewPCG(1, 1))
	start, summary := measure(t, darks, pedestal.Options{})
	if len(summary.Warnings) > 0 {
		t.Errorf("rows alone give the warnings %v", summary.Warnings)
	}
	requireWarning(t, find(t, testenv.Must(run.Data(200)), start, cluster.Options{}).Warnings, "were restarted")
	for f := range darks.frames() {
		for x := range run.Shape.Cols {
			for shift, y := uint16(100+10*columns.NormFloat64()), 0; y < run.Shape.Rows; y++ {
				*darks.at(f, x, y) += shift
			}
		}
	}
	_, summary = measure(t, darks, pedestal.Options{})
	requireWarning(t, summary.Warnings, "a second one (column) of 0.6 times the noise")
}

func TestWeakPhotonsDoNotRaiseTheThreshold(t *testing.T) {
	testenv.Long(t)
	for _, energy := range []float64{147, 220} {
		run := sensor().Resized(frame.Shape{Rows: 32, Cols: 32})
		run.Energy, run.Absorption, run.Photons = energy, 0.002, atFlux(run, 0.05)
		got := byDefault(t, run, 1000, 20000)
		fixed := search(t, run, 1000, 20000, pedestal.Options{}, cluster.Options{Threshold: cluster.Fixed})
		for _, first := range []int{0, 2000, 18000} {
			clusters, _, _ := got.peak(first, first+2000)
			want, _, _ := fixed.peak(first, first+2000)
			if t.Logf("%v ADU from frame %d: %d clusters, and %d with a fixed threshold", energy, first, clusters, want); float64(clusters) < 0.97*float64(want) {
				t.Fail()
			}
		}
	}
}

func TestAHighFluxIsNamed(t *testing.T) {
	testenv.Long(t)
	run := sensor()
	run.Photons = atFlux(run, 1.6)
	got := byDefault(t, run, 200, 300)
	if c := got.Corrections; c.BrightFrames != 300 || c.Restarts > 0 || len(c.Hot) > 0 || !strings.Contains(fmt.Sprint(got.Warnings), "sluice energy") {
		t.Errorf("%+v, with the warnings %v", c, got.Warnings)
	}
}

// Without charge sharing, many values lie in the peak of one photon, which is as narrow as the noise peak.
func TestABrightLightDoesNotBecomePedestal(t *testing.T) {
	testenv.Long(t)
	for _, flux := range []float64{0.7, 1.6, 3} {
		run := sensor()
		run.Cloud, run.GainSpread, run.Photons = 0.001, 0, atFlux(run, flux)
		if c := byDefault(t, run, 200, 640).Corrections; c.Restarts > 0 || len(c.Hot) > 0 || math.Abs(c.Offset)+math.Abs(c.Drift) > 1 {
			t.Errorf("at a flux of %v: %+v", flux, c)
		}
	}
}

func TestLightInOnePlaceIsNotHot(t *testing.T) {
	testenv.Long(t)
	for _, pattern := range []synth.Pattern{synth.Spot, synth.NarrowLine} {
		for _, cloud := range []float64{0.3, 0.12} {
			for _, width := range []float64{0.1, 0.25, 1} {
				for _, darks := range []int{300, 0} {
					run := sensor().Resized(frame.Shape{Rows: 24, Cols: 24})
					run.Pattern, run.Cloud, run.Photons, run.Focus = pattern, cloud, 7, synth.Focus{Width: width, Background: 0.95}
					if pattern == synth.NarrowLine {
						run.Photons, run.Focus.Background = 14, 0.5
					}
					if cloud+width > 0.3 { // a narrower beam would spill no charge at all
						if darks > 0 && cloud == 0.3 {
							if hot := search(t, run, darks, 2000, pedestal.Options{}, cluster.Options{Threshold: cluster.Track}).Health.Hot; len(hot) > 0 {
								t.Errorf("the plain rule takes %v of a %s of width %v for hot", hot, pattern, width)
							}
						}
						if hot := byDefault(t, run, darks, 2000).Health.Hot; len(hot) > 0 {
							t.Errorf("a %s of width %v with a cloud of %v and %d darks has the hot pixels %v", pattern, width, cloud, darks, hot)
						}
					}
				}
			}
		}
	}
}

// As Bragg spots on a JUNGFRAU, whose photons mostly stay within one pixel.
func TestSpotsOnASensorWithASmallCloudAreNotHot(t *testing.T) {
	testenv.Long(t)
	for _, width := range []float64{0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.4, 2} {
		for _, photons := range []int{1, 2, 4} {
			for seed := range uint64(20) {
				run := sensor().Resized(frame.Shape{Rows: 20, Cols: 20})
				run.Seed, run.Pattern, run.Cloud, run.Photons = seed, synth.Spot, 0.12, photons
				run.Focus = synth.Focus{Width: width, X: 0.1 * float64(seed%5), Y: 0.1 * float64(seed/5), Background: 0.4}
				if hot := byDefault(t, run, 200, 1500).Health.Hot; len(hot) > 0 {
					t.Errorf("a spot of %d photons and width %v has the hot pixels %v", photons, width, hot)
				}
			}
		}
	}
}

// lastHitOn returns the last frame with a cluster on one of some pixels, or -1.
func (f found) lastHitOn(pixels []int) int {
	for position := len(f.frames) - 1; position >= 0; position-- {
		for one, i := f.frames[position], 0; i < one.Len(); i++ {
			if slices.Contains(pixels, one.At(i).Y()*f.Pedestal.Shape.Cols+one.At(i).X()) {
				return position
			}
		}
	}
	return -1
}

func TestBadPixelsAreMasked(t *testing.T) {
	testenv.Long(t)
	for name, c := range map[string]struct {
		hot         synth.Hot
		noisy       synth.Noisy
		darks, last int
	}{
		"in the darks":         {hot: synth.Hot{Pixels: 20}, darks: 1000, last: -1},
		"in a few darks":       {hot: synth.Hot{Pixels: 20, Share: 0.3}, darks: 100, last: -1},
		"seldom, in the darks": {hot: synth.Hot{Pixels: 20, Share: 0.03, Signal: 1180}, darks: 1000, last: -1},
		"without darks":        {hot: synth.Hot{Pixels: 20}, last: -1},
		"noisy":                {noisy: synth.Noisy{Pixels: 20, Factor: 6}, darks: 1000, last: -1},
		"late":                 {hot: synth.Hot{Pixels: 20, Late: true, From: 250}, darks: 300, last: 749},
		"late, like photons":   {hot: synth.Hot{Pixels: 20, Late: true, From: 250, Signal: 1180}, darks: 300, last: 749},
		"late and faint":       {hot: synth.Hot{Pixels: 20, Late: true, From: 250, Signal: 120}, darks: 300, last: 749},
		"late and seldom":      {hot: synth.Hot{Pixels: 20, Late: true, Share: 0.07}, darks: 300, last: 1800},
		"late and often":       {hot: synth.Hot{Pixels: 20, Late: true, From: 250, Share: 0.7}, darks: 300, last: 749},
		"late and rare":        {hot: synth.Hot{Pixels: 20, Late: true, Share: 0.035}, darks: 300, last: 3500},
		"stuck at the top":     {hot: synth.Hot{Pixels: 20, Late: true, Share: 1, Signal: 20000}, darks: 300, last: 499},
	} {
		t.Run(name, func(t *testing.T) {
			run := sensor()
			run.Hot, run.Noisy = c.hot, c.noisy
			hot, noisy := run.BadPixels()
			bad, got := slices.Sorted(slices.Values(slices.Concat(hot, noisy))), byDefault(t, run, c.darks, max(2000, c.last+200))
			var named []int
			for _, p := range got.Corrections.Hot {
				named = append(named, p.Y*run.Shape.Cols+p.X)
			}
			if last := got.lastHitOn(bad); !slices.Equal(named, bad) || got.MaskedPixels != len(bad) || last > c.last {
				t.Errorf("of %v, %v are hot and %d masked, with clusters up to frame %d", bad, named, got.MaskedPixels, last)
			}
		})
	}
}

func TestMildlyNoisyPixelsKeepTheirOwnThreshold(t *testing.T) {
	testenv.Long(t)
	for _, factor := range []float64{1.5, 2, 2.5, 3.3} {
		run := sensor()
		run.Noisy, run.Photons = synth.Noisy{Pixels: 20, Factor: factor}, 0
		_, noisy := run.BadPixels()
		got := byDefault(t, run, 1000, 600)
		for _, i := range noisy {
			if noise := got.Pedestal.Auto.Noise[i]; math.Abs(noise/(factor*run.Noise)-1) > 0.12 || len(got.Health.Hot) > 0 {
				t.Fatalf("at %v times the noise, σ is %v and %v are hot", factor, noise, got.Health.Hot)
			}
		}
	}
}

// Their shift is too uncertain to be subtracted frame by frame.
func TestSmallFramesFollowADriftWithoutLag(t *testing.T) {
	testenv.Long(t)
	for _, side := range []int{12, 32} {
		run := sensor().Resized(frame.Shape{Rows: side, Cols: side})
		_, want, _ := search(t, run, 1000, 3000, pedestal.Options{}, cluster.Options{Threshold: cluster.Fixed}).peak(500, 3000)
		run.Offset, run.Drift = 100, 0.02
		if _, got, _ := byDefault(t, run, 1000, 3000).peak(500, 3000); math.Abs(got/want-1) > 0.002 {
			t.Errorf("with a side of %d the peak is at %v, not %v", side, got, want)
		}
	}
}

func TestDeadPixelsTakeNoPartInTheShifts(t *testing.T) {
	testenv.Long(t)
	run := sensor()
	run.Offset, run.Wander, run.CommonMode = -100, 20, "row"
	for _, columns := range []int{1, 16, 40} {
		darks, data := load(run.Darks(200)), load(run.Data(300))
		dead := frame.Mask{Shape: run.Shape, Bad: make([]bool, run.Shape.Pixels())}
		for i := range dead.Bad {
			dead.Bad[i] = i%run.Shape.Cols < columns
		}
		masked, _ := measure(t, darks, pedestal.Options{Mask: dead})
		want := find(t, data.source(), masked, cluster.Options{})
		for _, pixels := range [][]uint16{darks.pixels, data.pixels} {
			for i := range pixels {
				if i%run.Shape.Cols < columns {
					pixels[i] = 0
				}
			}
		}
		start, _ := measure(t, darks, pedestal.Options{})
		got, count := find(t, data.source(), start, cluster.Options{}), columns*run.Shape.Rows
		if got.Clusters != want.Clusters || got.MaskedPixels != count || len(got.Health.Dead) != count || math.Abs(got.Corrections.Offset+100) > 2 {
			t.Errorf("with %d dead columns: %d clusters for %d, %d dead pixels, and %+v", columns, got.Clusters, want.Clusters, len(got.Health.Dead), got.Corrections)
		}
	}
}

func TestNoisyNeighboursAreMasked(t *testing.T) {
	run, noise := sensor(), rand.New(rand.NewPCG(2, 2))
	darks := load(run.Darks(200))
	for f := range darks.frames() {
		for k := range 9 {
			*darks.at(f, 10+k%3, 20+k/3) += uint16(1000 + 170*noise.NormFloat64())
		}
	}
	if start, _ := measure(t, darks, pedestal.Options{}); len(start.Auto.Hot) != 9 {
		t.Errorf("the hot pixels are %v", start.Auto.Hot)
	}
}

func TestWildPixelsAreAllMasked(t *testing.T) {
	testenv.Long(t)
	run, noise := sensor(), rand.New(rand.NewPCG(3, 3))
	darks := load(run.Darks(1000))
	wild := noise.Perm(run.Shape.Pixels())[:600]
	for f := range darks.frames() {
		for _, i := range wild {
			darks.frame(f)[i] = uint16(min(max(7000+1500*noise.NormFloat64(), 0), 16000))
		}
	}
	if start, _ := measure(t, darks, pedestal.Options{}); !slices.Equal(start.Auto.Hot, slices.Sorted(slices.Values(wild))) {
		t.Errorf("%d of %d pixels are hot", len(start.Auto.Hot), len(wild))
	}
}

func TestAPhotonInAFewDarksMakesNoPixelNoisy(t *testing.T) {
	run := sensor()
	run.DarkPhotons = 10
	for _, darks := range []int{2, 4, 7} {
		if start, _ := measure(t, load(run.Darks(darks)), pedestal.Options{}); len(start.Auto.Hot) > 0 {
			t.Errorf("%d darks give the hot pixels %v", darks, start.Auto.Hot)
		}
	}
}

func TestAHighFluxOnAPartIsNamed(t *testing.T) {
	run, bright := sensor(), sensor()
	bright.Photons = atFlux(run, 1.6)
	start, _ := measure(t, load(run.Darks(100)), pedestal.Options{})
	for _, frames := range []int{20, 130} {
		data, lit := load(run.Data(frames)), load(bright.Data(frames))
		for f := range frames {
			copy(data.frame(f)[:1000], lit.frame(f))
		}
		got := find(t, data.source(), start, cluster.Options{})
		if requireWarning(t, got.Warnings, "sluice energy"); got.Corrections.BrightPixels < 900 || got.Corrections.BrightPixels > 1000 {
			t.Errorf("of 1000 bright pixels in %d frames, %d were counted", frames, got.Corrections.BrightPixels)
		}
	}
}

func TestWeakPhotonsNeedNoDarks(t *testing.T) {
	testenv.Long(t)
	run := sensor()
	run.Energy, run.Absorption, run.Photons = 200, 0.002, atFlux(run, 0.05)
	if got, want := byDefault(t, run, 0, 1000).Clusters, byDefault(t, run, 1000, 1000).Clusters; float64(got) < 0.97*float64(want) {
		t.Errorf("%d clusters without darks, and %d with them", got, want)
	}
}

func TestHotPixelsCanBeKept(t *testing.T) {
	testenv.Long(t)
	for _, late := range []bool{false, true} {
		run := sensor()
		run.Hot = synth.Hot{Pixels: 3, Late: late}
		hot, _ := run.BadPixels()
		got := search(t, run, 300, 800, pedestal.Options{KeepHot: true}, cluster.Options{})
		if last := got.lastHitOn(hot); len(got.Health.Hot) != 3 || got.MaskedPixels != 0 || last < 780 {
			t.Errorf("%v are hot and %d masked, with clusters up to frame %d", got.Health.Hot, got.MaskedPixels, last)
		}
	}
}

func TestSaturatedValuesAreMarked(t *testing.T) {
	run := sensor()
	run.Photons, run.Lines[0], run.Lines[1] = 10, synth.Line{Energy: 1180, Share: 9}, synth.Line{Energy: 60000, Share: 1}
	got := byDefault(t, run, 100, 100)
	data, err := run.Data(100)
	testenv.Check(t, err)
	all, full := frame.NewBatch(data.Info(), 100), 0
	testenv.Check(t, data.Read(0, all))
	for i, value := range frame.Values[uint16](all.Pixels) {
		if value != 16383 {
			continue
		}
		full++
		one, pixel, marked := got.frames[i/run.Shape.Pixels()], i%run.Shape.Pixels(), false
		for k := range one.Len() {
			c := one.At(k)
			marked = marked || c.Y()*run.Shape.Cols+c.X() == pixel && c.Sum() > cluster.Saturated/2
		}
		if !marked {
			t.Errorf("the full value at %d has no marked cluster", i)
		}
	}
	if full < 50 || got.Corrections.SaturatedValues != int64(full) {
		t.Errorf("%d of %d saturated values were counted", got.Corrections.SaturatedValues, full)
	}
}

func TestARunGoesOnFromItsPedestal(t *testing.T) {
	run := sensor()
	run.Drift, run.DriftSpread, run.Wander, run.CommonMode, run.Hot = 0.05, 0.3, 10, "row", synth.Hot{Pixels: 3, Late: true}
	whole := byDefault(t, run, 200, 900)
	parts := byDefault(t, run, 200, 101)
	data, err := run.Data(900)
	testenv.Check(t, err)
	for _, cut := range [][2]int{{101, 104}, {104, 640}, {640, 900}} {
		next, err := frame.Slice(data, cut[0], cut[1])
		testenv.Check(t, err)
		part := find(t, next, parts.Pedestal, cluster.Options{})
		parts.Summary, parts.bytes = part.Summary, append(parts.bytes, part.bytes...)
	}
	if !slices.Equal(parts.bytes, whole.bytes) {
		t.Error("the clusters of the parts differ from those of the whole")
	}
}
