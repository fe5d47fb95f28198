package report

import (
	"encoding/json"
	"math"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
)

// designFrom takes the values as JSON. Group g has 10(g+1) frames.
func designFrom(values string, columns ...string) *design {
	var parsed []group.Value
	if err := json.Unmarshal([]byte(values), &parsed); err != nil {
		panic(err)
	}
	l := group.List{By: "table", Columns: columns}
	for g, value := range parsed {
		l.Groups = append(l.Groups, group.Group{Value: value, Frames: int64(10 * (g + 1))})
	}
	return designOf(l)
}

func TestTheValuesDecideTheDesign(t *testing.T) {
	const none = group.None
	for _, c := range []struct {
		d          *design
		difference string
		steps      []step
		axis       string // or "map"
	}{
		{designFrom(`[0, 1]`, "phase"), "“phase = 1” minus “phase = 0”", []step{{0, 1}}, ""},
		{designFrom(`["pumped", "unpumped"]`, "s"), "“s = pumped” minus “s = unpumped”", []step{{1, 0}}, ""},
		{designFrom(`[[5, "off"], [5, "on"]]`, "t", "s"), "“s = on” minus “s = off”", []step{{0, 1}}, ""},
		{designFrom(`[1, 2, 4]`, "t"), "", []step{{0, none}, {1, none}, {2, none}}, "t"},
		{designFrom(`[[1, 9], [2, 8], [4, 7]]`, "energy", "angle"), "", []step{{0, none}, {1, none}, {2, none}}, "energy"},
		{designFrom(`[["off", 1], ["off", 2], ["on", 2], ["on", 3]]`, "s", "t"), "“s = on” minus “s = off”", []step{{0, none}, {1, 2}, {none, 3}}, "t"},
		{designFrom(`[[3, "off"], [3, "on"], [7, "off"], [7, "on"]]`, "t", "s"), "“s = on” minus “s = off”", []step{{0, 1}, {2, 3}}, "t"},
		{designFrom(`[[1, 20], [1, 21], [2, 20], [3, 21]]`, "t", "code"), "“code = 21” minus “code = 20”", []step{{0, 1}, {2, none}, {none, 3}}, "t"},
		{designFrom(`[[0, 0], [0, 1], [1, 0], [1, 1]]`, "x (mm)", "sample_y"), "", []step{{0, none}, {1, none}, {2, none}, {3, none}}, "map"},
		{designFrom(`[1700000000000, 1700000000001, 1700000000005]`, "t"), "", []step{{0, none}, {1, none}, {2, none}}, "t − 1700000000000"},
	} {
		difference, axis := "", "map"
		if c.d.sides != nil {
			difference = c.d.difference()
		}
		if !c.d.isMap() {
			axis = c.d.axis().label
		}
		if difference != c.difference || !slices.Equal(c.d.steps, c.steps) || axis != c.axis {
			t.Errorf("%v gave %q, the steps %v and the axis %q", c.d.Groups, difference, c.d.steps, axis)
		}
	}
}

func near(r reading, value, err float64) bool {
	return math.Abs(r.value-value) < 1e-9 && math.Abs(r.err-err) < 1e-9
}

func TestOnAndOffAreComparedAtEachStep(t *testing.T) {
	d, counts := designFrom(`[[1, "off"], [1, "on"], [2, "off"], [3, "on"]]`, "t", "s"), []float64{100, 400, 900, 100}
	c := curves{at: func(g, _ int) reading { return counted(counts[g], d.Groups[g].Frames) }}
	difference, ratio := c.compared(d, 0, reading.minus), c.compared(d, 0, reading.over)
	if !near(difference(0), 10, math.Sqrt2) || !near(ratio(0), 2, 2*math.Hypot(0.1, 0.05)) || isFinite(difference(1).value) || isFinite(ratio(2).value) {
		t.Errorf("got %v and %v, and %v where a side is missing", difference(0), ratio(0), difference(1))
	}
}

func TestLongCurvesBecomeMeans(t *testing.T) {
	x := make([]float64, 4*mostPoints)
	for i := range x {
		x[i] = float64(i)
	}
	trace := traceOf("", x, func(i int) reading {
		if i == 4 {
			return unknown
		}
		return reading{2 * x[i], 6}
	})
	if len(trace.X) != mostPoints || trace.X[0] != 1.5 || !near(reading{trace.Y[0], trace.Errors[0]}, 3, 3) || !near(reading{trace.Y[1], trace.Errors[1]}, 12, 6/math.Sqrt(3)) {
		t.Errorf("got %d points: %v, %v, %v", len(trace.X), trace.X[:2], trace.Y[:2], trace.Errors[:2])
	}
}

func TestImagesAreJoinedByTheFramesThatHadEachPixel(t *testing.T) {
	d := designFrom(`[[1, "off"], [1, "on"], [2, "off"], [2, "on"]]`, "t", "s")
	p := newPlanes(frame.Shape{Rows: 1, Cols: 2}, "", d)
	p.listed = nil
	for g, means := range [][]float64{{1, 1}, {2, math.NaN()}, {5, 5}, {8, 8}} {
		new(builder).addPlane(nil, p, g, means, func(int) float64 { return float64(d.Groups[g].Frames) }, "")
	}
	if difference, mean := p.difference(), p.mean(); !slices.Equal(difference, []float64{2, 4}) || !slices.Equal(mean, []float64{5.2, 6}) {
		t.Errorf("the difference is %v, and the mean %v", difference, mean)
	}
}
