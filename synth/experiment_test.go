package synth_test

import (
	"math"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/synth"
)

func TestALineFollowsItsCourseWithItsLosses(t *testing.T) {
	run := synth.Standard().Resized(frame.Shape{Rows: 64, Cols: 64})
	run.Pattern, run.Photons = synth.NarrowLine, 30000
	run.Focus = synth.Focus{Width: 0.1, Tilt: 5, Curvature: 0.004, Losses: [8]synth.Loss{{Offset: 10, Share: 2, Width: 1}}}
	var counts, squares [2]float64
	for _, p := range run.Truth(0) {
		dy := p.Y - 32.5
		off := p.X - 32.5 - math.Tan(5*math.Pi/180)*dy - 0.002*dy*dy
		i := int(math.Round(off / 10))
		counts[i], squares[i] = counts[i]+1, squares[i]+math.Pow(off-10*float64(i), 2)
	}
	for i, want := range [][2]float64{{10000, 0.1}, {20000, math.Hypot(0.1, 1)}} {
		if width := math.Sqrt(squares[i] / counts[i]); math.Abs(counts[i]/want[0]-1) > 0.03 || math.Abs(width/want[1]-1) > 0.03 {
			t.Errorf("line %d has %v photons and a σ of %v, not %v", i, counts[i], width, want)
		}
	}
}

func TestAnEdgePassesATenthOnItsLeft(t *testing.T) {
	run := synth.Standard().Resized(frame.Shape{Rows: 65, Cols: 65})
	run.Pattern, run.Photons, run.Focus.Tilt = synth.Edge, 55000, -10
	left := 0.0
	for _, p := range run.Truth(0) {
		if p.X-32.5 < math.Tan(-10*math.Pi/180)*(p.Y-32.5) {
			left++
		}
	}
	if math.Abs(left-5000) > 250 {
		t.Errorf("%v photons are on the left", left)
	}
}

func TestAPumpRaisesTheMiddleInOddFrames(t *testing.T) {
	run := synth.Standard().Resized(frame.Shape{Rows: 32, Cols: 32})
	run.Photons, run.Pump = 61, 0.2
	var counts [2][2]float64 // by phase, and by whether in the middle
	var total int64
	for position := range 10000 {
		for _, p := range run.Truth(position) {
			middle := 0
			if total++; max(math.Abs(p.X-16), math.Abs(p.Y-16)) < 8 {
				middle = 1
			}
			counts[(position+1)%2][middle]++
		}
	}
	if inside, outside := counts[1][1]/counts[0][1], counts[1][0]/counts[0][0]; math.Abs(inside-1.2) > 0.015 || math.Abs(outside-1) > 0.01 || total != run.TotalPhotons(10000) {
		t.Errorf("on over off is %v inside and %v outside, with %d photons of %d", inside, outside, total, run.TotalPhotons(10000))
	}
}
