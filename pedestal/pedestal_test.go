package pedestal

import (
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/synth"
)

func measured(t *testing.T, src frame.Source, o Options) (*Pedestal, string) {
	t.Helper()
	p, summary, err := Measure(t.Context(), src, o)
	testenv.Check(t, err)
	return p, testenv.Said(summary.Warnings...)
}

// byDefinition follows one pixel through the darks.
func byDefinition(values []uint16, samples int) (mean, noise, warmNoise float64) {
	absent := func(v uint16) bool { return v == frame.Absent }
	warm := slices.DeleteFunc(slices.Clone(values[:min(samples, len(values))]), absent)
	if len(warm) < 2 {
		return math.NaN(), math.NaN(), math.NaN()
	}
	variance := 0.0
	for _, v := range warm {
		mean += float64(v) / float64(len(warm))
	}
	for _, v := range warm {
		variance += math.Pow(float64(v)-mean, 2) / float64(len(warm))
	}
	variance = max(variance, 1.0/12)
	warmNoise = math.Sqrt(variance)
	for _, r := range values[min(samples, len(values)):] {
		if w, v := 1/float64(samples), float64(r)-mean; !absent(r) {
			mean, variance = mean+w*v, max((1-w)*(variance+w*v*v), 1.0/12)
		}
	}
	return mean, math.Sqrt(variance), warmNoise
}

func TestExactOnEveryPathAndEqualToTheDefinition(t *testing.T) {
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 0))
		shape, frames, samples := frame.Shape{Rows: 1 + r.IntN(40), Cols: 1 + r.IntN(70)}, 2+r.IntN(30), 2+r.IntN(30)
		pixels := make([]uint16, frames*shape.Pixels())
		for i := range pixels {
			pixels[i] = []uint16{uint16(r.IntN(frame.Absent)), 65534, uint16(4655 + r.IntN(3)), frame.Absent}[(i%shape.Pixels()+r.IntN(8)/7)%4]
		}
		src := testenv.Must(frame.FromMemory(shape, pixels))
		fast, _ := measured(t, src, Options{Samples: samples, Threshold: Track, Compute: compute.Options{Threads: 1 + r.IntN(5), Batch: 1 + r.IntN(20)}})
		plain, _ := measured(t, src, Options{Samples: samples, Threshold: Track, Compute: compute.Options{Threads: 1, Plain: true}})
		for i := range shape.Pixels() {
			var values []uint16
			for f := range frames {
				values = append(values, pixels[f*shape.Pixels()+i])
			}
			mean, noise, warmNoise := byDefinition(values, samples)
			got, twin := []float64{fast.Mean[i], fast.Noise[i], fast.WarmNoise[i]}, []float64{plain.Mean[i], plain.Noise[i], plain.WarmNoise[i]}
			near := func(a, b float64) bool { return math.Abs(a-b) < 1e-7 || math.IsNaN(a) && math.IsNaN(b) }
			if !slices.EqualFunc(got, []float64{mean, noise, warmNoise}, near) || slices.Compare(got, twin) != 0 {
				t.Fatalf("seed %d, pixel %d: got %v, in plain Go %v, want %v %v %v", seed, i, got, twin, mean, noise, warmNoise)
			}
		}
	}
}

func TestExactWithCommonModeAndMoreDarksThanSamples(t *testing.T) {
	run := synth.Standard().Resized(frame.Shape{Rows: 21, Cols: 35})
	run.Wander = 50
	darks := testenv.Must(run.Darks(50))
	fast, _ := measured(t, darks, Options{Samples: 30, CommonMode: "column", Compute: compute.Options{Threads: 4, Batch: 7}})
	plain, _ := measured(t, darks, Options{Samples: 30, CommonMode: "column", Compute: compute.Options{Threads: 1, Plain: true}})
	if noise := robust.RoughMedian(fast.Noise); !reflect.DeepEqual(fast, plain) || noise > 19 {
		t.Errorf("the pedestals differ, or keep the wander: noise %v", noise)
	}
}

func TestLongestWarmUpDoesNotOverflow(t *testing.T) {
	src := testenv.Must(frame.FromMemory(frame.Shape{Rows: 1, Cols: 8}, slices.Repeat(append(slices.Repeat([]uint16{65534}, 8), slices.Repeat([]uint16{65530}, 8)...), MaxSamples/2)))
	if p, _ := measured(t, src, Options{Samples: MaxSamples}); p.Mean[3] != 65532 || p.Noise[3] != 2 {
		t.Errorf("mean %v, noise %v", p.Mean[3], p.Noise[3])
	}
}

func TestWarnings(t *testing.T) {
	run := synth.Standard().Resized(frame.Shape{Rows: 60, Cols: 60})
	faint := run
	faint.Photons = 1
	for _, c := range []struct {
		open   func(int) (frame.Source, error)
		frames int
		want   string
	}{
		{run.Darks, 100, ""}, {run.Darks, 1000, ""}, {run.Darks, 99, "only 99 dark frames"},
		{run.Data, 20, "contain photons"}, {run.Data, 1000, "contain photons"}, {faint.Data, 200, "contain photons"},
	} {
		src := testenv.Must(c.open(c.frames))
		if _, warnings := measured(t, src, Options{}); !strings.Contains(warnings, c.want) || c.want == "" && warnings != "" {
			t.Errorf("%d frames of %s warn %q, want %q", c.frames, src.Info().Name, warnings, c.want)
		}
	}
	for _, frames := range []int{10, 50} {
		if _, warnings := measured(t, testenv.Must(run.Darks(frames)), Options{}); strings.Contains(warnings, "photons") {
			t.Errorf("%d clean darks warn %q", frames, warnings)
		}
	}
	spoilt := func(spoil func(position, pixel int, value uint16) uint16) frame.Source {
		pixels := make([]uint16, 200*3600)
		for i := range pixels {
			pixels[i] = spoil(i/3600, i%3600, uint16(4600+i*i%41))
		}
		return testenv.Must(frame.FromMemory(run.Shape, pixels))
	}
	for want, spoil := range map[string]func(int, int, uint16) uint16{
		"damaged: 1800 pixels": func(position, pixel int, value uint16) uint16 {
			return value * uint16(min(1, max(position-7, 7-position)+pixel/1800))
		},
		"2 pixels, the first at x=40, y=1": func(position, pixel int, value uint16) uint16 {
			return value + 1180*uint16(position%2)*map[int]uint16{100: 1, 101: 1}[pixel]
		},
	} {
		if _, warnings := measured(t, spoilt(spoil), Options{Threshold: Track}); !strings.Contains(warnings, want) {
			t.Errorf("got %q, want %q", warnings, want)
		}
	}
	// The default masks a pixel that flickers, and needs no warning of it.
	flickering := spoilt(func(position, pixel int, value uint16) uint16 {
		return value + 1180*uint16(position%2)*map[int]uint16{100: 1, 200: 1}[pixel]
	})
	if p, warnings := measured(t, flickering, Options{}); !slices.Equal(p.Auto.Hot, []int{100, 200}) || warnings != "" {
		t.Errorf("%v are hot, with the warnings %q", p.Auto.Hot, warnings)
	}
	one, _ := run.Darks(1)
	if _, _, err := Measure(t.Context(), one, Options{}); err == nil || !strings.Contains(err.Error(), "at least 2") {
		t.Errorf("one dark gives %v", err)
	}
}

func TestEveryCoresPixelsAreCountedAndChecked(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	const darks = 2
	shape := frame.Shape{Rows: 251, Cols: 203}
	raw := slices.Repeat([]uint16{1000}, darks*shape.Pixels())
	for y := range shape.Rows {
		raw[y*shape.Cols] = frame.Absent
	}
	src := testenv.Must(frame.FromMemory(shape, raw))
	p, warnings := measured(t, src, Options{})
	if p.Masked() != shape.Rows || !strings.Contains(warnings, "251 pixel values") || !strings.Contains(warnings, "251 pixels are present in fewer") {
		t.Errorf("%d pixels are masked, with the warnings %s", p.Masked(), warnings)
	}
	p.Noise[shape.Pixels()-1] = -1
	if err := p.CheckFor(src.Info()); err == nil || !strings.Contains(err.Error(), "x=202, y=250") {
		t.Errorf("a negative noise in the last pixel gave %v", err)
	}
}
