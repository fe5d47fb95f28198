package eta_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/synth"
)

// These tests give the sample a flat field that does not suit it.

func smallSensor() synth.Run {
	run := synth.Standard().Resized(frame.Shape{Rows: 40, Cols: 32})
	run.GainSpread = 0.03
	return run
}

type corrected struct {
	eta.Correction
	counts []uint32
	values []float32
}

func correct(clusters, flat *cluster.Batch, o eta.Options) (all []corrected) {
	o.Zoom = 2
	tables := learn(flat, o)
	ofFlat := must(eta.NewFlat(ctx, tables, cluster.FromMemory(flat), o))
	imager, _ := place(tables, clusters, o)
	for window, image := range must(imager.Images()) {
		values, c, err := ofFlat.Correct(window, image, imager.Totals())
		check(err)
		all = append(all, corrected{c, image.Counts, values})
	}
	return all
}

func TestAWindowThatTheFlatFieldHardlyFillsKeepsItsScale(t *testing.T) {
	testenv.Long(t)
	run := smallSensor()
	flat, copper := find(run.FlatField(), 3000), cluster.EnergyRange{Lo: 1050, Hi: 1400}
	for energy, window := range map[float64]cluster.EnergyRange{660: {Lo: 500, Hi: 800}, 940: {Lo: 800, Hi: 1050}, 2400: {Lo: 2150, Hi: 2700}} {
		run.Lines = synth.Lines{{Energy: energy, Share: 1}, {Energy: 1180, Share: 1}}
		clusters := find(run, 500)
		for _, windows := range [][]cluster.EnergyRange{{window}, {window, copper}} {
			for i, image := range correct(clusters, flat, eta.Options{Shape: run.Shape, Windows: windows}) {
				var values, counts float64
				for bin, value := range image.values {
					if x, y := bin%64, bin/64; min(x, y, 63-x, 79-y) >= 4 {
						values, counts = values+float64(value), counts+float64(image.counts[bin])
					}
				}
				if !(math.Abs(values/counts-1) < 0.04) || (math.Abs(image.LineEnergy-1180) < 20) != (i == 0) {
					t.Errorf("window %d of %v: %v photons became %v; %+v", i, windows, counts, values, image.Correction)
				}
			}
		}
	}
}

func TestOnlyLinesOfTheFlatFieldTeach(t *testing.T) {
	testenv.Long(t)
	run := smallSensor()
	run.Lines = synth.Lines{{Energy: 1180, Share: 9}, {Energy: 800, Share: 1}}
	flat := find(run, 3000)
	for window, want := range map[cluster.EnergyRange]float64{
		{Lo: 700, Hi: 1000}: 800, {Lo: 950, Hi: 1100}: 1180, {Lo: 2100, Hi: 2700}: 1180, {Lo: 5000, Hi: 6000}: 1180,
	} {
		d := learn(flat, eta.Options{Shape: run.Shape, Method: eta.Matched, Windows: []cluster.EnergyRange{window}}).Description()
		if math.Abs(d.MedianEnergy-want) > 20 {
			t.Errorf("the tables for %v were learnt at %v", window, d.MedianEnergy)
		}
	}
}

func TestAPartOfTheSameLineKeepsItsOwnResponse(t *testing.T) {
	testenv.Long(t)
	run := smallSensor()
	o := eta.Options{Shape: run.Shape, Windows: []cluster.EnergyRange{{Lo: 1220, Hi: 1400}}}
	if c := correct(find(run, 500), find(run.FlatField(), 3000), o)[0]; c.LineEnergy != 0 || c.PixelWeight < 0.5 {
		t.Errorf("%+v", c.Correction)
	}
}

func TestAFocusAsItsOwnFlatFieldKeepsItsPlaceAndWidth(t *testing.T) {
	testenv.Long(t)
	for _, c := range []struct {
		pattern synth.Pattern
		photons int
		focus   synth.Focus
		want    eta.Remedy
	}{
		{synth.NarrowLine, 1, synth.Focus{X: 0.3, Width: 0.2}, eta.AlongY},
		{synth.NarrowLine, 1, synth.Focus{X: -0.5, Width: 0.15}, eta.AlongY},
		{synth.NarrowLine, 6, synth.Focus{X: 0.2, Width: 0.1, Background: 0.85}, eta.EvenPart},
		{synth.Spot, 2, synth.Focus{X: 0.2, Width: 0.2, Background: 0.9}, eta.EvenPart},
	} {
		run := smallSensor()
		run.Pattern, run.Photons, run.Focus = c.pattern, c.photons, c.focus
		clusters, o := find(run, 6000), eta.Options{Shape: run.Shape, Windows: []cluster.EnergyRange{{Lo: 900, Hi: 1500}}}
		focus := func(tables *eta.Tables) (middle, width float64) {
			_, photons := place(tables, clusters, o)
			var n, sum, squares float64
			for _, p := range photons {
				if x := p.X - 16.5 - c.focus.X; math.Abs(x) < 0.7 && (c.pattern != synth.Spot || math.Abs(p.Y-20.5) < 0.7) {
					n, sum, squares = n+1, sum+x, squares+x*x
				}
			}
			return sum / n, math.Sqrt(squares/n - sum*sum/n/n)
		}
		tables := learn(clusters, o)
		off, width := focus(tables)
		_, trueWidth := focus(learn(flatField(), eta.Options{Shape: sensor.Shape, Windows: o.Windows}))
		if remedy := tables.Description().Remedy; remedy != c.want || math.Abs(off) > 0.02 || math.Abs(width/trueWidth-1) > 0.05 {
			t.Errorf("%+v: with the remedy %q it moved by %.3f, and is %.3f wide, not %.3f", c, remedy, off, width, trueWidth)
		}
		image := correct(clusters, clusters, o)[0]
		if !image.Skipped || !slices.EqualFunc(image.values, image.counts, func(v float32, n uint32) bool { return v == float32(n) }) {
			t.Errorf("%+v was divided by itself", c)
		}
	}
}

func TestOnlyANarrowSpotTeachesNoRanks(t *testing.T) {
	run := smallSensor()
	run.Pattern, run.Photons, run.Focus.Background = synth.Spot, 1, 0.3
	for width, want := range map[float64]error{0.2: eta.ErrUneven, 0.9: nil} {
		run.Focus.Width = width
		clusters := find(run, 300)
		if _, err := eta.Learn(ctx, cluster.FromMemory(clusters), eta.Options{Shape: run.Shape, Method: eta.Matched}); !errors.Is(err, want) {
			t.Errorf("a spot with a σ of %v gives %v", width, err)
		}
		if remedy := learn(clusters, eta.Options{Shape: run.Shape}).Description().Remedy; (remedy == eta.ShapesOnly) != (want != nil) {
			t.Errorf("by default, a spot with a σ of %v has the remedy %q", width, remedy)
		}
	}
}

func TestEvenLightAndTheChartTeachWhole(t *testing.T) {
	testenv.Long(t)
	for _, pattern := range []synth.Pattern{synth.Flat, synth.Chart} {
		run := smallSensor()
		run.Pattern = pattern
		clusters, o := find(run, 6000), eta.Options{Shape: run.Shape}
		if remedy, c := learn(clusters, o).Description().Remedy, correct(clusters, clusters, o)[0]; remedy != "" || c.Skipped != (pattern == synth.Chart) {
			t.Errorf("%s: the remedy is %q; %+v", pattern, remedy, c.Correction)
		}
	}
}
