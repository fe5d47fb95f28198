package region

import (
	"fmt"
	"image"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-xray/sluice/frame"
	_ "github.com/sluice-xray/sluice/internal/testenv/seeded"
)

func TestEachPixelHasTheRectanglesAroundIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sensor := frame.Shape{Rows: rapid.IntRange(1, 9).Draw(t, "rows"), Cols: rapid.IntRange(1, 9).Draw(t, "cols")}
		rectangles := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) image.Rectangle {
			x, y := rapid.IntRange(0, sensor.Cols-1).Draw(t, "x"), rapid.IntRange(0, sensor.Rows-1).Draw(t, "y")
			return image.Rect(x, y, x+rapid.IntRange(1, 9).Draw(t, "width"), y+rapid.IntRange(1, 9).Draw(t, "height"))
		}), 1, 6).Draw(t, "rectangles")
		s, err := FromRectangles(sensor, rectangles...)
		if err != nil {
			t.Fatal(err)
		}
		pixels := make([]int, len(rectangles))
		for pixel := range sensor.Pixels() {
			var want []int
			for i, r := range rectangles {
				if image.Pt(pixel%sensor.Cols, pixel/sensor.Cols).In(r) {
					want = append(want, i)
					pixels[i]++
				}
			}
			if !slices.Equal(s.Of(pixel), want) {
				t.Fatalf("pixel %d is in %v, not %v", pixel, s.Of(pixel), want)
			}
		}
		for i, r := range s.Regions {
			if r.Pixels != pixels[i] {
				t.Fatalf("%+v has %d pixels", r, pixels[i])
			}
		}
	})
}

func TestLabels(t *testing.T) {
	row := frame.Shape{Rows: 1, Cols: 6}
	s, err := FromLabels(row, []float64{10, 0, 2, -1, math.NaN(), 10})
	if err != nil || fmt.Sprint(s.Regions, s.Zones, s.Members) != "[{2 1} {10 2}] [1 -1 0 -1 -1 1] [[0] [1]]" {
		t.Errorf("got %+v, %v", s, err)
	}
	for want, labels := range map[string][]float64{"x = 1, y = 0 is 1.5": {1, 1.5, 0, 0, 0, 0}, "no label above 0": make([]float64, 6), "+Inf": {math.Inf(1), 0, 0, 0, 0, 0}} {
		if _, err := FromLabels(row, labels); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v", labels, err)
		}
	}
	if _, err := FromRectangles(row, image.Rect(0, 1, 3, 2)); err == nil || !strings.Contains(err.Error(), "0:3,1:2 has no pixel") {
		t.Errorf("a rectangle beside the sensor gives %v", err)
	}
}

func ExampleFromRectangles() {
	s, _ := FromRectangles(frame.Shape{Rows: 1, Cols: 4}, image.Rect(0, 0, 2, 1), image.Rect(1, 0, 3, 1))
	fmt.Println(s.Regions, s.Of(1), s.Of(3))
	// Output: [{0:2,0:1 2} {1:3,0:1 2}] [0 1] []
}
