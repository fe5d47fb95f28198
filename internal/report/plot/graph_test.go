package plot

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/frame"
)

func TestTheAxesSpanTheErrorBarsButNotTheFit(t *testing.T) {
	p := Graph(Axes{}, Trace{X: []float64{1, 2, 3}, Y: []float64{10, math.NaN(), 20}, Errors: []float64{1, 50, 4}}).
		WithFits(Trace{X: []float64{-100, 100}, Y: []float64{-1e6, 1e6}}).plot
	if p.X.Min > 1 || p.X.Min < 0.9 || p.X.Max < 3 || p.X.Max > 3.1 || p.Y.Min > 9 || p.Y.Min < 8 || p.Y.Max < 24 || p.Y.Max > 25 {
		t.Errorf("x spans %v to %v, and y %v to %v", p.X.Min, p.X.Max, p.Y.Min, p.Y.Max)
	}
}

func TestAScanMapHasEachValueAtItsPlace(t *testing.T) {
	for name, jitter := range map[string]float64{"on a grid": 0, "as a motor read back": 0.01} {
		var x, y, values []float64
		for i := range 35 { // of 6 by 6, so that the last place is missing
			x, y, values = append(x, float64(i%6)+jitter*math.Sin(float64(i))), append(y, 10*float64(i/6)+jitter*math.Cos(float64(i))), append(values, float64(i))
		}
		shape, cells, e := scanCells(x, y, values)
		at := func(x, y float64) float64 {
			return cells[int((e.Bottom-y)/(e.Bottom-e.Top)*float64(shape.Rows))*shape.Cols+int((x-e.Left)/(e.Right-e.Left)*float64(shape.Cols))]
		}
		for i, value := range values {
			if got := at(x[i]+0.3, y[i]-3); got != value {
				t.Errorf("%s: place %d shows %v", name, i, got)
			}
		}
		if got := at(5.3, 53); !math.IsNaN(got) {
			t.Errorf("%s: the missing place shows %v", name, got)
		}
	}
}

func TestUsersTextIsPlainAndShort(t *testing.T) {
	for text, want := range map[string]string{`$\frac{a}$`: `$\frac{a}$`, "a\nb\tc\x00\x1b\u202e": "a b c???", strings.Repeat("é", 99): strings.Repeat("é", 11) + "…"} {
		if got := Printable(text, 12); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
	if got := drawable("χ² 日", 12); got != "χ² ?" {
		t.Errorf("got %q", got)
	}
}

func TestOddGraphsAreDrawn(t *testing.T) {
	text := `$\x{` + "\n\x00\xff" + strings.Repeat("w", 5000)
	axes := Axes{text, text, text}
	for _, values := range [][]float64{{0}, {math.NaN(), math.Inf(1)}, {1e308, -1e308, 0}, {1e-320, 2e-320}, {1e17, 1e17 + 16}} {
		trace, places := Trace{Name: text, X: values, Y: values, Errors: values}, slices.DeleteFunc(append(slices.Clone(values), 0), func(v float64) bool { return !finite(v) })
		picture := render(t, Graph(axes, trace).WithLevel(0).WithCategories(slices.Repeat([]string{text}, len(values))), ScanMap(axes, text, places, places, places),
			SignedMap(axes, text, frame.Shape{Rows: 2, Cols: 2 * len(values)}, slices.Repeat(values, 4)), LogCounts(axes, Series{text, 0, 1, values}).WithFits(trace))
		if picture.Bounds().Empty() {
			t.Errorf("%v gave no picture", values)
		}
	}
}
