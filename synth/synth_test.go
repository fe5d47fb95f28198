package synth_test

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/synth"
)

func read(run synth.Run, first, count int) frame.Batch {
	return testenv.ReadAll(testenv.Must(frame.Slice(testenv.Must(run.Data(first+count)), first, first+count)))
}

func TestAFrameDependsOnlyOnSeedAndPosition(t *testing.T) {
	run := synth.Standard().Resized(frame.Shape{Rows: 20, Cols: 30})
	all := read(run, 0, 5)
	if !bytes.Equal(all.Frame(3), read(run, 3, 1).Pixels) || bytes.Equal(all.Frame(3), all.Frame(4)) {
		t.Error("frame 3 depends on how it is read, or equals frame 4")
	}
	run.Seed++
	if bytes.Equal(all.Frame(3), read(run, 3, 1).Pixels) {
		t.Error("the seed has no effect")
	}
}

func TestChargeIsCentredOnTheTruth(t *testing.T) {
	run := synth.Run{Shape: frame.Shape{Rows: 40, Cols: 60}, Photons: 1, Energy: 60000, Cloud: 0.8}
	frames, checked := read(run, 0, 20), 0
	for position := range frames.Len() {
		truth := run.Truth(position)[0]
		if min(truth.X, truth.Y, 60-truth.X, 40-truth.Y) < 4 {
			continue
		}
		var sum, x, y float64
		for i, value := range unsafeslice.As[uint16](frames.Frame(position)) {
			sum, x, y = sum+float64(value), x+float64(value)*(float64(i%60)+0.5), y+float64(value)*(float64(i/60)+0.5)
		}
		checked++
		if math.Abs(sum-run.Energy) > 10 || math.Hypot(x/sum-truth.X, y/sum-truth.Y) > 0.002 {
			t.Errorf("%v ADU at (%v, %v) for a photon at %v", sum, x/sum, y/sum, truth)
		}
	}
	if checked < 5 {
		t.Errorf("only %d photons were clear of the edge", checked)
	}
}

func TestAFlatFieldSharesOnlyTheSensor(t *testing.T) {
	run := synth.Standard().Resized(frame.Shape{Rows: 20, Cols: 30})
	run.GainSpread, run.Pattern = 0.1, synth.Chart
	flat := run.FlatField()
	if !slices.Equal(run.Gains(), flat.Gains()) || slices.Equal(flat.Truth(0), flat.FlatField().Truth(0)) || flat.Pattern != synth.Flat {
		t.Error("a flat field has other gains, the same photons or a pattern")
	}
	run.Photons = 0
	if bytes.Equal(read(run, 0, 1).Pixels, read(run.FlatField(), 0, 1).Pixels) {
		t.Error("a flat field has the same noise")
	}
	run.Noise = 0
	if !bytes.Equal(read(run, 0, 1).Pixels, read(run.FlatField(), 0, 1).Pixels) {
		t.Error("a flat field has another pedestal")
	}
}

func TestTheChartAbsorbsPhotons(t *testing.T) {
	run := synth.Run{Shape: frame.Shape{Rows: 64, Cols: 64}, Photons: 50000, Pattern: synth.Chart}
	// These are a bar and a gap of half a pixel, in the second copy of the chart.
	var onBar, inGap float64
	for position := range 20 {
		for _, p := range run.Truth(position) {
			switch {
			case p.X < 57 || p.X >= 63 || p.Y < 7.25 || p.Y >= 8.25:
			case p.Y < 7.75:
				onBar++
			default:
				inGap++
			}
		}
	}
	if math.Abs(onBar/inGap-0.1) > 0.035 || len(run.Truth(0)) != run.Photons {
		t.Errorf("%v photons on a bar, %v beside it, and %d in a frame", onBar, inGap, len(run.Truth(0)))
	}
}
