package cube

import (
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/format/sumfile"
)

// ReadSums reads what sluice sum wrote.
func ReadSums(path string, objective fit.Objective) (*Cube, error) {
	d, err := sumfile.Describe(path)
	if err != nil {
		return nil, err
	}
	f, err := d.Load(path, sumfile.Data, sumfile.Present)
	if err != nil {
		return nil, err
	}
	return FromSums(path, f, objective)
}

// FromSums takes the groups as the points, and shares the arrays. Where fewer frames had a pixel than the
// fullest group has, the model of a sum is scaled down. Means stay as they are, but for a Poisson fit, which needs their counts.
func FromSums(name string, f sumfile.File, objective fit.Objective) (*Cube, error) {
	if len(f.Groups) == 0 {
		return nil, fmt.Errorf("%s has no groups, which would be the points of its curves; make it with %w", name, option.With("by", "step").Of("sum"))
	}
	data, points := f.Loaded[sumfile.Data], len(f.Groups)
	c := &Cube{Name: name, Shape: data.Shape[1:]}
	c.values = values{data, points, 1, c.Pixels()}
	frames, areNumbers := make([]float64, points), len(f.Columns) == 1
	for i, g := range f.Groups {
		frames[i], areNumbers = float64(g.Frames), areNumbers && g.Value[0].IsNumber
		c.X = append(c.X, g.Value[0].Float())
	}
	if !areNumbers {
		c.X = nil
	}
	present, unit := values{f.Loaded[sumfile.Present], points, 1, c.Pixels()}, slices.Max(frames)
	if f.Mean {
		unit = 1
	}
	c.allowForAbsent = func(pixel int, curve *fit.Curve) {
		if present.Data != nil {
			curve.Exposures = present.curve(curve.Exposures, pixel)
		} else {
			curve.Exposures = append(curve.Exposures[:0], frames...)
		}
		for i, had := range curve.Exposures {
			switch curve.Exposures[i] = had / unit; {
			case had == 0:
				curve.Y[i] = math.NaN()
			case f.Mean && objective == fit.Poisson:
				curve.Y[i] *= had
			case f.Mean:
				curve.Exposures[i] = 1
			}
		}
	}
	return c, nil
}
