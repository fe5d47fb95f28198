package python

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/internal/job/cube"
)

func init() {
	register("fit", fitCurves)
	register("parameters", func(_ *call, args struct{ Model string }) (any, error) {
		model, err := fit.ParseModel(args.Model)
		if err != nil {
			return nil, err
		}
		return model.Parameters(), nil
	})
	register("evaluate", func(_ *call, args struct {
		Model         string
		X, Parameters array[float64]
	}) (any, error) {
		model, err := fit.ParseModel(args.Model)
		if err != nil {
			return nil, err
		}
		var parameters [fit.MaxParameters]float64
		copy(parameters[:], args.Parameters.values)
		return arrayOf(listed(model.Evaluate(args.X.values, parameters)), args.X.shape...), nil
	})
}

type fitArgs struct {
	// The curves are one of these.
	Histogram *histogram
	Scan      frames
	Array     *ndarray

	X, Errors           *ndarray
	Model               string
	Objective           fit.Objective
	Range               array[float64] // an array, since JSON has no infinity
	Bounds              map[string]array[float64]
	Start, Fixed        map[string]float64
	Iterations, Threads int
}

func (a fitArgs) options() (o fit.Options, err error) {
	o = fit.Options{Objective: a.Objective, Start: a.Start, Fixed: a.Fixed, Bounds: map[string]fit.Range{}, Iterations: a.Iterations}
	for name, ends := range a.Bounds {
		o.Bounds[name] = fit.Range{Lo: ends.values[0], Hi: ends.values[1]}
	}
	if ends := a.Range.values; ends != nil {
		o.Range = &fit.Range{Lo: ends[0], Hi: ends[1]}
	}
	if a.Errors != nil && a.Objective == fit.Poisson {
		return o, errors.New("a Poisson fit takes no errors: the counts set them")
	}
	if o.Model, err = fit.ParseModel(a.Model); err != nil {
		return o, err
	}
	return o, cmp.Or(o.Check(), compute.Options{Threads: a.Threads}.Check())
}

func (a fitArgs) curves(c *call) (curves *cube.Cube, err error) {
	switch {
	case a.Histogram != nil:
		h, err := a.Histogram.shared()
		if err != nil {
			return nil, err
		}
		curves = cube.FromHistogram("the histogram", h)
	case a.Array != nil:
		curves, err = cube.FromArray("the array", a.Array.npy())
	default:
		curves, err = cube.ReadScan(c, a.Scan.Source)
	}
	if err == nil && a.X != nil {
		err = curves.SetX("x", a.X.npy())
	}
	if err == nil && a.Errors != nil {
		err = curves.SetErrors("errors", a.Errors.npy())
	}
	return curves, err
}

// fitCurves returns the .npy file that the command would write.
func fitCurves(c *call, args fitArgs) (any, error) {
	o, err := args.options()
	if err != nil {
		return nil, err
	}
	curves, err := args.curves(c)
	if err == nil {
		err = curves.Prepare(o.Range)
	}
	if err != nil {
		return nil, err
	}
	advance := c.count("fitting", curves.Pixels())
	o.Threads = args.Threads
	results, err := fit.Each(c, curves.Pixels(), func(pixel int, curve *fit.Curve) {
		if curves.Load(pixel, curve); pixel%256 == 0 {
			advance(pixel)
		}
	}, o)
	if err != nil {
		return nil, err
	}
	advance(len(results))
	c.warn(curves.Review(o.Model, results)...)
	var file bytes.Buffer
	err = curves.WriteResults(&file, o.Model, results)
	return arrayOf(file.Bytes()), err
}
