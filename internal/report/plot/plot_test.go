package plot

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"math"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/frame"
)

func render(t *testing.T, panels ...Panel) image.Image {
	t.Helper()
	var file bytes.Buffer
	if err := WritePNG(&file, panels...); err != nil {
		t.Fatal(err)
	}
	picture, err := png.Decode(&file)
	if err != nil {
		t.Fatal(err)
	}
	return picture
}

// greyBlock returns the bounds of the solid part in the colour of NaN.
func greyBlock(picture image.Image) (block image.Rectangle) {
	grey := func(x, y int) bool { return color.RGBAModel.Convert(picture.At(x, y)) == shadeColours[noValue] }
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			if grey(x, y) && grey(x+1, y+1) {
				block = block.Union(image.Rect(x, y, x+2, y+2))
			}
		}
	}
	return block
}

func TestPixelsAreSquareWithRowZeroOnTop(t *testing.T) {
	for _, shape := range []frame.Shape{{Rows: 4, Cols: 4}, {Rows: 3, Cols: 12}, {Rows: 12, Cols: 3}} {
		values := make([]float64, shape.Pixels())
		values[0] = math.NaN()
		picture := render(t, Map(Axes{"Title", "x", "y"}, "ADU", shape, values))
		block, whole := greyBlock(picture), picture.Bounds()
		if block.Dx() < 20 || math.Abs(float64(block.Dx()-block.Dy())) > 3 || block.Max.X > whole.Dx()/2 || block.Max.Y > whole.Dy()/2 {
			t.Errorf("%v: the first pixel is drawn at %v of %v", shape, block, whole)
		}
	}
}

func TestColourRange(t *testing.T) {
	pedestal := make([]float64, 1000)
	for i := range pedestal {
		pedestal[i] = 4500 + float64(i%201)
	}
	pedestal[3], pedestal[4], pedestal[5] = 65535, 0, math.NaN()
	if lo, hi := colourRange(pedestal); lo != 4500 || hi < 4695 || hi > 4700 {
		t.Errorf("a pedestal with outliers spans %v to %v", lo, hi)
	}
	if lo, hi := colourRange(append(make([]float64, 999), 7)); lo != 0 || hi != 7 {
		t.Errorf("one hit spans %v to %v", lo, hi)
	}
}

func TestBlockMeansSkipNaN(t *testing.T) {
	shape := frame.Shape{Rows: 1000, Cols: 1023}
	values := slices.Repeat([]float64{2}, shape.Pixels())
	values[0], values[1] = math.NaN(), 5
	small, means := blockMeans(shape, values)
	if small != (frame.Shape{Rows: 500, Cols: 512}) || means[0] != 3 || means[len(means)-1] != 2 {
		t.Errorf("got %v, from %v to %v", small, means[0], means[len(means)-1])
	}
}

func TestOddMapsAreDrawn(t *testing.T) {
	for _, c := range []struct {
		shape  frame.Shape
		values []float64
	}{
		{frame.Shape{Rows: 1, Cols: 1}, []float64{math.NaN()}}, {frame.Shape{Rows: 1, Cols: 1280}, []float64{1e30}},
		{frame.Shape{Rows: 2, Cols: 5000}, []float64{math.Inf(1)}}, {frame.Shape{Rows: 2, Cols: 2}, []float64{-math.MaxFloat64, math.MaxFloat64}},
		{frame.Shape{Rows: 2, Cols: 2}, []float64{1, math.Nextafter(1, 2)}},
	} {
		if picture := render(t, Map(Axes{}, "", c.shape, slices.Repeat(c.values, c.shape.Pixels()/len(c.values)))); picture.Bounds().Empty() {
			t.Errorf("%v of %v is empty", c.shape, c.values)
		}
	}
}

func TestALongCurveIsMerged(t *testing.T) {
	s := Series{Hi: 320000, Values: slices.Repeat([]float64{4, math.NaN()}, 160000)}.merged()
	if width := s.Hi / float64(len(s.Values)); len(s.Values) > 2048 || width != 157 || s.Values[0] != 4 {
		t.Errorf("got %d bins of %v, starting with %v", len(s.Values), width, s.Values[0])
	}
}

func TestTicksAreRound(t *testing.T) {
	var labels []string
	for _, tick := range roundTicks(-0.1, 1.1) {
		labels = append(labels, tick.Label)
	}
	if want := []string{"0.0", "0.2", "0.4", "0.6", "0.8", "1.0"}; !slices.Equal(labels, want) {
		t.Errorf("got %q, want %q", labels, want)
	}
}

func TestManyPanelsFillRows(t *testing.T) {
	panel := func() Panel { return Map(Axes{}, "", frame.Shape{Rows: 1, Cols: 1}, []float64{1}) }
	one, five := render(t, panel()).Bounds(), render(t, panel(), panel(), panel(), panel(), panel()).Bounds()
	if five.Dx() != 3*one.Dx() || five.Dy() != 2*one.Dy() {
		t.Errorf("one panel takes %v, and five take %v", one, five)
	}
}
