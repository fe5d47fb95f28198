package hist_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/pedestal"
)

const level, noise, photon = 3000, 10, 600

var shape = frame.Shape{Rows: 30, Cols: 40}

// scene has photons from a frame on, and three hot pixels, saturated values and cosmic rays throughout.
func scene(frames, opens int, flux float64) frame.Source {
	r, pixels := rand.New(rand.NewPCG(1, 2)), make([]uint16, frames*shape.Pixels())
	for i := range pixels {
		pixels[i] = uint16(level + noise*r.NormFloat64())
		if i >= opens*shape.Pixels() && r.Float64() < flux {
			pixels[i] += photon
		}
	}
	for position := range frames {
		f := pixels[position*shape.Pixels():]
		f[50], f[700], f[900] = 15000, 0, f[900]+uint16(9000*r.IntN(2))
		if position%20 == 0 {
			f[r.IntN(shape.Pixels())] = 0x3FFF
			copy(f[r.IntN(shape.Pixels()-8):], []uint16{9000, 11000, 8000, 12000, 9500, 9000, 13000, 8000})
		}
	}
	return testenv.Must(frame.FromMemory(shape, pixels))
}

func TestAGuessedRangeHoldsThePhotonPeak(t *testing.T) {
	dark := &pedestal.Pedestal{Shape: shape, Samples: 100, Mean: slices.Repeat([]float64{level}, shape.Pixels()), Noise: slices.Repeat([]float64{noise}, shape.Pixels())}
	dark.WarmNoise = dark.Noise
	for name, c := range map[string]struct {
		src         frame.Source
		least, most float64
	}{
		"a late shutter": {scene(800, 650, 0.01), 1.2 * photon, 1.7 * photon},
		"rare photons":   {scene(800, 0, 1e-4), 1.2 * photon, 1.7 * photon},
		"no photons":     {scene(300, 0, 0), 180 * noise, 240 * noise},
	} {
		for zero, p := range map[float64]*pedestal.Pedestal{level: nil, 0: dark} {
			a := testenv.Must(hist.GuessAxis(c.src, hist.Options{Axis: hist.Axis{Bins: 50}, Pedestal: p}))
			if lo, hi := a.Lo-zero, a.Hi-zero; lo < -5*noise || lo > -2*noise || hi < c.least || hi > c.most {
				t.Errorf("%s, with the noise peak at %v: got %+v", name, zero, a)
			}
		}
	}
}

func TestAStreamIsHeldOnlyUntilPhotonsShow(t *testing.T) {
	o := hist.Options{Axis: hist.Axis{Bins: 50}}
	for src, want := range map[frame.Source]int{scene(800, 0, 0.02): 100, scene(800, 200, 0.02): 300, scene(10_500, 0, 0): 10_000} {
		info, taken := src.Info(), 0
		info.Frames = frame.Endless
		got := testenv.Must(hist.GuessStreamAxis(info, func(frames int) (frame.Source, error) {
			taken += frames
			return frame.Slice(src, taken-frames, taken)
		}, o))
		if fromFile := testenv.Must(hist.GuessAxis(src, o)); got != fromFile || taken != want {
			t.Errorf("got %+v after %d frames, want %+v after %d", got, taken, fromFile, want)
		}
	}
}

func TestValuesWithoutANoisePeakGetTheirOwnExtent(t *testing.T) {
	r, values := rand.New(rand.NewPCG(1, 3)), make([]float32, 20*shape.Pixels())
	for i := range values {
		values[i] = r.Float32()
	}
	a := testenv.Must(hist.GuessAxis(testenv.Must(frame.FromMemory(shape, values)), hist.Options{Axis: hist.Axis{Bins: 10}}))
	if math.Abs(a.Lo) > 0.01 || math.Abs(a.Hi-1) > 0.01 {
		t.Errorf("got %+v", a)
	}
}

func TestAGuessedRangeOfClustersHoldsThePhotonPeak(t *testing.T) {
	r, b := rand.New(rand.NewPCG(1, 4)), new(cluster.Batch)
	b.Reset(cluster.Layout{Size: 3, Type: frame.Int32})
	for position := range 20_000 {
		var records []int32
		add := func(centre, value int32) { records = append(records, centre, 0, 0, 0, 0, value, 0, 0, 0, 0) }
		anywhere := func() int32 { return r.Int32N(100) | r.Int32N(100)<<16 }
		add(7, 9000)
		add(anywhere(), 60+r.Int32N(20))
		add(anywhere(), cluster.Saturated)
		if position > 15_000 && position%2 == 0 {
			add(anywhere(), int32(photon+30*r.NormFloat64()))
		}
		b.Append(cluster.Frame{Layout: b.Layout(), Records: unsafeslice.Bytes(records)})
	}
	if a := testenv.Must(hist.GuessClusterAxis(cluster.FromMemory(b), 20)); a.Lo != 60 || a.Hi < 1.15*photon || a.Hi > 1.5*photon {
		t.Errorf("got %+v", a)
	}
}
