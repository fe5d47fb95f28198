package python

import (
	"encoding/json"

	"github.com/sluice-xray/sluice/calib"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/assembly"
	"github.com/sluice-xray/sluice/internal/job"
)

// saving is the arguments of the operations that write what Python holds.
type saving[T any] struct {
	Value T
	Path  string
	Force bool
}

func init() {
	Register("kind", func(_ *Call, args struct{ Path string }) (any, error) { return format.KindOf(args.Path) })
	Register("describe histogram", func(_ *Call, args struct{ Path string }) (any, error) {
		d, err := format.DescribeHistogram(args.Path)
		return describedHistogram{d, d.Measured}, err
	})
	Register("histogram peaks", func(_ *Call, args struct{ Value histogram }) (any, error) {
		h, err := args.Value.shared()
		if err != nil {
			return nil, err
		}
		return h.Peaks(), nil
	})
	Register("histogram assembly", func(_ *Call, args struct{ Path string }) (any, error) {
		g, err := job.GeometryBehindHistogram(args.Path)
		return assembly.RecordOf(g), err
	})
	Register("load pedestal", func(_ *Call, args struct{ Path string }) (any, error) {
		p, err := format.ReadPedestal(args.Path)
		return fieldsOf(p), err
	})

	Register("save pedestal", func(_ *Call, args saving[Pedestal]) (any, error) {
		file, err := format.CreatePedestal(args.Path, format.CreateOptions{Force: args.Force})
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return nil, file.Commit(args.Value.Pedestal)
	})
	Register("save histogram", func(c *Call, args saving[histogram]) (any, error) {
		h, err := args.Value.shared()
		if err != nil {
			return nil, err
		}
		file, err := format.CreateHistogram(args.Path, h.Shape, h.Bins, format.CreateOptions{Force: args.Force})
		if err != nil {
			return nil, err
		}
		defer file.Close()
		var settings any
		if record := assembly.RecordOf(args.Value.Counts.geometry); record != nil {
			settings = Object{"assembly": record}
		}
		return nil, file.CommitWhole(c, h, settings)
	})
	Register("save tables", func(_ *Call, args saving[string]) (any, error) {
		tables := new(eta.Tables)
		if err := json.Unmarshal([]byte(args.Value), tables); err != nil {
			return nil, err
		}
		return nil, job.SaveTables(args.Path, args.Force, tables)
	})
	Register("save image", func(_ *Call, args saving[image]) (any, error) {
		var report job.ImageReport
		if err := json.Unmarshal(args.Value.Summary, &report); err != nil {
			return nil, err
		}
		return nil, report.Save(args.Path, args.Force, *args.Value.Values.npy())
	})
	Register("save calibration", func(c *Call, args saving[calibration]) (any, error) {
		k := args.Value
		maps := calib.Calibration{Shape: k.Gain.Plane(), Gain: k.Gain.Values, GainErrors: k.GainError.Values, Offset: k.Offset.Values,
			Noise: k.Noise.Values, Status: unsafeslice.As[calib.Status](k.Status.Values), NoiseSource: k.Fits.NoiseSource}
		if record := assembly.RecordOf(k.Gain.geometry); record != nil {
			k.Fits.Assembly = record
		}
		return nil, job.Calibration{Calibration: maps, Exposures: k.Fits.Exposures}.Save(c, c, args.Path, args.Force)
	})
}

// image is a sluice.Image.
type image struct {
	Values  ndarray
	Summary json.RawMessage
}

// calibration is a sluice.Calibration.
type calibration struct {
	Gain      Array[float64] `json:"gain"`
	GainError Array[float64] `json:"gain_error"`
	Offset    Array[float64] `json:"offset"`
	Noise     Array[float64] `json:"noise"`
	Status    Array[uint8]   `json:"status"`
	Fits      struct {
		job.Exposures
		NoiseSource calib.NoiseSource
	} `json:"fits"` // which Python only keeps
}

func calibrationOf(k job.Calibration) calibration {
	c := calibration{Gain: PlaneOf(k.Gain, k.Shape), GainError: PlaneOf(k.GainErrors, k.Shape), Offset: PlaneOf(k.Offset, k.Shape),
		Noise: PlaneOf(k.Noise, k.Shape), Status: PlaneOf(unsafeslice.As[uint8](k.Status), k.Shape)}
	c.Fits.Exposures, c.Fits.NoiseSource = k.Exposures, k.NoiseSource
	return c
}
