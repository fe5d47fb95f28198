package cube

import (
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/report"
)

// Prepare numbers the points if they have no x, and refuses a range without
// any, or fits that the memory cannot hold.
func (c *Cube) Prepare(r *fit.Range) error {
	if c.X == nil {
		c.SpanX(0, float64(c.Points()-1))
		c.Warnings = append(c.Warnings, fmt.Errorf("%s does not say what x is, so it counts the points from 0; see %w", c.Name, option.Named("x")))
	}
	if r != nil && !slices.ContainsFunc(c.X, func(x float64) bool { return x >= r.Lo && x < r.Hi }) {
		return fmt.Errorf("%w:%v holds no point of %s, whose x is from %v to %v",
			option.With("range", r.Lo), r.Hi, c.Name, slices.Min(c.X), slices.Max(c.X))
	}
	return hostmem.Check("the fits of "+c.Name, c.Pixels()*resultBytes)
}

// Review returns the cube's warnings, and those about its fits.
func (c *Cube) Review(model fit.Model, results []fit.Result) []error {
	warnings := append([]error{}, c.Warnings...)
	median := func(name string) float64 {
		k, values := slices.Index(model.Parameters(), name), make([]float64, len(results))
		for i := 0; k >= 0 && i < len(results); i++ {
			values[i] = results[i].Values[k]
		}
		return robust.Median(values)
	}
	// A plain Gaussian may well be meant for the noise.
	if c.subtracted && model != fit.Gaussian && math.Abs(median("mu")) < median("sigma") {
		warnings = append(warnings, fmt.Errorf("these are fits of the noise peak at 0; for the photons' peak, give a %w around it", option.Named("range")))
	}
	failed, causes := 0, map[string]int{}
	for i := range results {
		if status := results[i].Status; !status.OK() {
			failed++
			causes[status.String()]++
		}
	}
	if failed > 0 {
		warnings = append(warnings, fmt.Errorf("%s of %s fits failed, and are NaN: %s", words.Grouped(failed), words.Grouped(len(results)), report.ListCounts(causes)))
	}
	return warnings
}
