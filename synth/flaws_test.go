package synth_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/synth"
)

// Benchmarks and users' tests rest on these bytes, which release a63c889 wrote.
func TestRunsWithoutNewFlawsKeepTheirBytes(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("other processors round differently")
	}
	varied := synth.Standard().Resized(frame.Shape{Rows: 40, Cols: 56})
	varied.Seed, varied.Exposure, varied.Photons, varied.Energy, varied.Cloud = 7, 2, 50, 900, 0.4
	varied.GainSpread, varied.Drift, varied.Wander, varied.Pattern = 0.05, 0.3, 9, synth.Chart
	clipped := synth.Standard().Resized(frame.Shape{Rows: 8, Cols: 8})
	clipped.Photons, clipped.Energy = 60, 90000
	for _, c := range []struct {
		run           synth.Run
		frames, darks int
		want          string
	}{
		{synth.Standard(), 3, 2, "46ce26a3640c630599a33428b1969bf2baf9b7428949a1e00238ec28c0e75d3a"},
		{varied, 20, 10, "456057fd56795185f82a16d17641bda96df8e85491cd31f70d1fc7d8857c4935"},
		{clipped, 5, 2, "cef276382dbf202e5e95599acc8a5dac5ef803cfa979d46f3aebf5624fcd0c83"},
	} {
		dir, hash := t.TempDir(), sha256.New()
		testenv.Must(c.run.Write(t.Context(), dir, synth.WriteOptions{Darks: c.darks, Frames: c.frames}))
		for _, file := range testenv.Must(os.ReadDir(dir)) {
			hash.Write(testenv.Must(os.ReadFile(filepath.Join(dir, file.Name()))))
		}
		if got := fmt.Sprintf("%x", hash.Sum(nil)); got != c.want {
			t.Errorf("the run of %v has the hash %s", c.run.Shape, got)
		}
	}
}

const rows, cols, length = 24, 32, 200

func clean() synth.Run { return synth.Standard().Resized(frame.Shape{Rows: rows, Cols: cols}) }

// effect returns what a flaw adds to each pixel of each frame.
func effect(flaw func(*synth.Run)) (darks, data [][]float64) {
	flawed := clean()
	flaw(&flawed)
	difference := func(frames func(synth.Run, int) (frame.Source, error)) (added [][]float64) {
		values := func(r synth.Run) []uint16 {
			return unsafeslice.As[uint16](testenv.ReadAll(testenv.Must(frames(r, length))).Pixels)
		}
		with, without := values(flawed), values(clean())
		all := make([]float64, len(with))
		for i := range all {
			all[i] = float64(with[i]) - float64(without[i])
		}
		return slices.Collect(slices.Chunk(all, rows*cols))
	}
	return difference(synth.Run.Darks), difference(synth.Run.Data)
}

func moments(values []float64) (mean, sigma float64) {
	for _, v := range values {
		mean, sigma = mean+v/float64(len(values)), sigma+v*v/float64(len(values))
	}
	return mean, math.Sqrt(max(sigma-mean*mean, 0))
}

// expect allows for rounding, and for a share of sigma.
func expect(t *testing.T, what string, values []float64, mean, sigma float64) {
	t.Helper()
	if m, s := moments(values); math.Abs(m-mean) > 0.5+0.2*sigma || math.Abs(s-sigma) > 0.5+0.15*sigma {
		t.Errorf("%s: %.2f ± %.2f, want %v ± %v", what, m, s, mean, sigma)
	}
}

func history(frames [][]float64, pixel int) (values []float64) {
	for _, f := range frames {
		values = append(values, f[pixel])
	}
	return values
}

func TestThePedestalMovesOnlyInTheData(t *testing.T) {
	darks, data := effect(func(r *synth.Run) {
		r.Offset, r.OffsetSpread, r.Steps = -30, 20, synth.Steps{{Position: 50, Height: 100}, {Position: 60, Height: -40}}
	})
	expect(t, "darks", slices.Concat(darks...), 0, 0)
	for position, mean := range map[int]float64{0: -30, 49: -30, 50: 70, 60: 30} {
		expect(t, fmt.Sprint("frame ", position), data[position], mean, 20)
	}
	darks, data = effect(func(r *synth.Run) { r.Drift, r.DriftSpread = 0.5, 0.3 })
	expect(t, "darks of a drift", slices.Concat(darks...), 0, 0)
	expect(t, "before a drift", data[0], 0, 0)
	expect(t, "after a drift", data[160], 80, 24)
}

func TestGroupsWanderTogether(t *testing.T) {
	for name, size := range map[string][2]int{"row": {1, cols}, "column": {rows, 1}, "frame": {rows, cols}, "6x16": {6, 16}} {
		darks, data := effect(func(r *synth.Run) { r.Wander, r.CommonMode = 40, name })
		for _, frames := range [][][]float64{darks, data} {
			for pixel := range rows * cols {
				corner := pixel/cols/size[0]*size[0]*cols + pixel%cols/size[1]*size[1]
				if math.Abs(frames[7][pixel]-frames[7][corner]) > 1 {
					t.Fatalf("%s: pixel %d has left its group", name, pixel)
				}
			}
			expect(t, name, history(frames, 0), 0, 40)
			if _, sigma := moments(frames[7]); (sigma > 10) != (name != "frame") {
				t.Errorf("%s: the groups of a frame differ by %v", name, sigma)
			}
		}
	}
}

func TestBadPixelsAreWhereTheRunSays(t *testing.T) {
	for _, late := range []bool{false, true} {
		var hot, noisy []int
		darks, data := effect(func(r *synth.Run) {
			r.Hot, r.Noisy = synth.Hot{Pixels: 2, Share: 0.5, Late: late, From: 50}, synth.Noisy{Pixels: 3}
			hot, noisy = r.BadPixels()
		})
		if len(hot) != 2 || len(noisy) != 3 {
			t.Fatalf("hot %v, noisy %v", hot, noisy)
		}
		for pixel := range rows * cols {
			switch both := history(slices.Concat(darks, data), pixel); {
			case slices.Contains(noisy, pixel):
				expect(t, "noisy", both, 0, 17.5*math.Sqrt(24))
			case !slices.Contains(hot, pixel):
				expect(t, "sound", both, 0, 0)
			case late:
				expect(t, "not yet hot", both[:length+50], 0, 0)
				expect(t, "hot at last", both[length+50:], 300, 300)
			default:
				expect(t, "hot in the darks", both[:length], 300, 300)
			}
		}
	}
}

func TestLightInTheDarksAndBehindAShutter(t *testing.T) {
	darks, data := effect(func(r *synth.Run) { r.DarkPhotons, r.Shutter = 5, 3 })
	photons := func(values []float64) float64 {
		mean, _ := moments(values)
		return mean * rows * cols / clean().Energy
	}
	if inDarks, lost := photons(slices.Concat(darks...)), -photons(data[2]); math.Abs(inDarks-5) > 0.2 || math.Abs(lost-12) > 1 {
		t.Errorf("%v photons in a dark frame, and %v behind the shutter", inDarks, lost)
	}
	expect(t, "once the shutter is open", slices.Concat(data[3:]...), 0, 0)
}

func TestValuesSaturate(t *testing.T) {
	run := clean()
	run.Energy, run.ADCBits = 30000, 14
	if top := slices.Max(unsafeslice.As[uint16](read(run, 0, 3).Pixels)); top != 16383 {
		t.Errorf("the largest value is %d", top)
	}
}

func TestEachPhotonHasItsLineAndDepth(t *testing.T) {
	run := synth.Run{Shape: frame.Shape{Rows: 60, Cols: 60}, Photons: 1, Cloud: 2, Absorption: 0.2,
		Lines: synth.Lines{{Energy: 20000, Share: 3}, {Energy: 60000, Share: 1}}}
	frames, ways := read(run, 0, 1500), map[float64][]float64{}
	for position := range frames.Len() {
		truth := run.Truth(position)[0]
		if min(truth.X, truth.Y, 60-truth.X, 60-truth.Y) < 9 {
			continue
		}
		var sum, variance float64
		for i, value := range unsafeslice.As[uint16](frames.Frame(position)) {
			sum, variance = sum+float64(value), variance+float64(value)*math.Pow(float64(i%60)+0.5-truth.X, 2)
		}
		if math.Abs(sum-truth.Energy) > 40 {
			t.Fatalf("%v ADU for %v", sum, truth)
		}
		ways[truth.Energy] = append(ways[truth.Energy], (variance/sum-1.0/12)/4)
	}
	// Soft photons stop about one absorption length deep, and hard ones anywhere.
	soft, _ := moments(ways[20000])
	hard, _ := moments(ways[60000])
	if ratio := float64(len(ways[20000])) / float64(len(ways[60000])); math.Abs(soft-0.807) > 0.03 || math.Abs(hard-0.515) > 0.06 || math.Abs(ratio-3) > 0.7 {
		t.Errorf("charge drifts through %v and %v of the sensor, and the lines are as %v to 1", soft, hard, ratio)
	}
}

func TestAFocusHasItsPlaceAndWidth(t *testing.T) {
	for pattern, wantY := range map[synth.Pattern][2]float64{synth.Spot: {1150, 20}, synth.NarrowLine: {1200, 2400 / math.Sqrt(12)}} {
		run := clean()
		run.Pattern, run.Photons, run.Focus = pattern, 4000, synth.Focus{X: 0.25, Y: -1, Width: 0.2}
		var xs, ys []float64
		for _, p := range run.Truth(0) {
			xs, ys = append(xs, 100*p.X), append(ys, 100*p.Y)
		}
		expect(t, "x of a "+string(pattern), xs, 1675, 20)
		expect(t, "y of a "+string(pattern), ys, wantY[0], wantY[1])
		run.Focus.Background = 0.5
		if left := len(slices.DeleteFunc(run.Truth(0), func(p synth.Photon) bool { return p.X >= cols/4 })); left < 430 || left > 570 {
			t.Errorf("%d photons of the background are in a quarter of the frame", left)
		}
	}
}

func TestAFlawedFrameDependsOnlyOnItsPosition(t *testing.T) {
	run := clean()
	run.Lines, run.Absorption, run.Steps = synth.Lines{{Energy: 900, Share: 1}, {Energy: 1200, Share: 1}}, 0.2, synth.Steps{{Position: 2, Height: 9}}
	run.Drift, run.DriftSpread, run.Wander, run.CommonMode = 1, 0.3, 9, "row"
	run.Hot.Pixels, run.Noisy.Pixels, run.Pattern = 20, 20, synth.NarrowLine
	if !bytes.Equal(read(run, 0, 5).Frame(3), read(run, 3, 1).Pixels) {
		t.Error("frame 3 depends on how it is read")
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(*synth.Run){
		"a line needs":         func(r *synth.Run) { r.Lines[0].Energy = 900 },
		"absorption length":    func(r *synth.Run) { r.Absorption = math.NaN() },
		"in a dark frame":      func(r *synth.Run) { r.DarkPhotons = -1 },
		"the shutter":          func(r *synth.Run) { r.Shutter = -1 },
		"a step":               func(r *synth.Run) { r.Steps[0].Height = math.Inf(1) },
		"spread of the offset": func(r *synth.Run) { r.OffsetSpread = -1 },
		"do not tile":          func(r *synth.Run) { r.CommonMode = "5x5" },
		`not "0x5"`:            func(r *synth.Run) { r.CommonMode = "0x5" },
		"noisy pixels":         func(r *synth.Run) { r.Hot.Pixels, r.Noisy.Pixels = 700, 700 },
		"hot pixel fires":      func(r *synth.Run) { r.Hot.Share = 2 },
		"bits of the ADC":      func(r *synth.Run) { r.ADCBits = 17 },
		"outside a frame":      func(r *synth.Run) { r.Pattern, r.Focus.X = synth.Spot, 16 },
	} {
		run := clean()
		spoil(&run)
		if _, err := run.Data(1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
