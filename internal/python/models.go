package python

import (
	"github.com/sluice-xray/sluice/fit"
)

func init() {
	Register("parameters", func(_ *Call, args struct{ Model string }) (any, error) {
		model, err := fit.ParseModel(args.Model)
		if err != nil {
			return nil, err
		}
		return model.Parameters(), nil
	})
	Register("evaluate", func(_ *Call, args struct {
		Model         string
		X, Parameters Array[float64]
	}) (any, error) {
		model, err := fit.ParseModel(args.Model)
		if err != nil {
			return nil, err
		}
		var parameters [fit.MaxParameters]float64
		copy(parameters[:], args.Parameters.Values)
		return ArrayOf(append([]float64{}, model.Evaluate(args.X.Values, parameters)...), args.X.Shape...), nil
	})
}
