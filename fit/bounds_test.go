package fit_test

import (
	"math"
	"testing"

	"github.com/sluice-xray/sluice/fit"
)

func TestBoundsChooseTheLowerPeak(t *testing.T) {
	var c fit.Curve
	for x := -100.0; x < 500; x += 6 {
		c.X, c.Y = append(c.X, x), append(c.Y, 5000*math.Exp(-x*x/288)+130*math.Exp(-(x-340)*(x-340)/392))
	}
	fitter, err := fit.New(fit.Options{Model: fit.Gaussian, Bounds: map[string]fit.Range{"mu": {Lo: 200, Hi: math.Inf(1)}}})
	if err != nil {
		t.Fatal(err)
	}
	r, err := fitter.Fit(c)
	if err != nil || r.Status != fit.Converged || math.Abs(r.Values[1]-340) > 1 {
		t.Errorf("got %+v, %v", r, err)
	}
}
