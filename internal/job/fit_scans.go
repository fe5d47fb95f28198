package job

import (
	"context"
	"math"

	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/job/cube"
)

// leaveNoiseEdges returns how many scans were fitted only around their photons' edge.
// A scan may be too ragged to show that by itself. If most others did, it is fitted
// again, where those have theirs.
func leaveNoiseEdges(ctx context.Context, curves *cube.Cube, o fit.Options, results []fit.Result) (int, error) {
	if o.Range != nil || o.Model != fit.FallingScurve && o.Model != fit.RisingScurve {
		return 0, nil
	}
	const mu, sigma, height = 2, 3, 4
	narrowed := func(r *fit.Result) bool { return r.Points+r.Skipped < curves.Points() }
	var values [height + 1][]float64
	fitted := 0
	for i := range results {
		if r := &results[i]; r.Status.OK() {
			fitted++
			for k := mu; k <= height && narrowed(r); k++ {
				values[k] = append(values[k], r.Values[k])
			}
		}
	}
	count := len(values[mu])
	if 2*count <= fitted {
		return count, nil
	}
	var ragged []int
	tallest := 5 * math.Abs(robust.Median(values[height]))
	for i := range results {
		if r := &results[i]; !narrowed(r) && math.Abs(r.Values[height]) > tallest {
			ragged = append(ragged, i)
		}
	}
	middle, width := robust.Median(values[mu]), robust.Median(values[sigma])
	o.Range = &fit.Range{Lo: middle - 2*width, Hi: middle + 6*width}
	if o.Model == fit.RisingScurve {
		o.Range = &fit.Range{Lo: middle - 6*width, Hi: middle + 2*width}
	}
	again, err := fit.Each(ctx, len(ragged), func(i int, curve *fit.Curve) { curves.Load(ragged[i], curve) }, o)
	for i, r := range again {
		if results[ragged[i]] = r; r.Status.OK() {
			count++
		}
	}
	return count, err
}
