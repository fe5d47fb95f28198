package fit_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice-xray/sluice/fit"
)

func ExampleEach() {
	x := []float64{1120, 1140, 1160, 1180, 1200, 1220, 1240}
	spectra := [][]float64{
		{2, 27, 121, 200, 121, 27, 2},
		{0, 0, 0, 0, 0, 0, 0},
	}
	o := fit.Options{Model: fit.Gaussian, Objective: fit.Poisson}
	results, err := fit.Each(context.Background(), len(spectra), func(pixel int, c *fit.Curve) {
		c.X, c.Y = x, spectra[pixel]
	}, o)
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range results {
		fmt.Printf("%v: mu = %.1f ± %.1f\n", r.Status, r.Values[1], r.Errors[1])
	}
	// Output:
	// converged: mu = 1180.0 ± 0.9
	// flat: mu = NaN ± NaN
}
