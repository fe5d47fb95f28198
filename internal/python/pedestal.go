package python

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/internal/job/inputs"
	"github.com/sluice-xray/sluice/pedestal"
)

func init() {
	register("pedestal", func(c *call, args struct {
		darks
		running
	}) (any, error) {
		p, err := args.pedestal(c, args.running)
		return fieldsOf(p), err
	})
	register("save pedestal", func(_ *call, args struct {
		Pedestal pedestalValue
		Path     string
		Force    bool
	}) (any, error) {
		file, err := format.CreatePedestal(args.Path, format.CreateOptions{Force: args.Force})
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return nil, file.Commit(args.Pedestal.Pedestal)
	})
}

// darks are the arguments that say where a pedestal comes from.
type darks struct {
	Dark       frames
	Pedestal   pedestalValue
	Samples    *int
	CommonMode string
	Mask       mask
}

// pedestal measures the pedestal, or adjusts the given one. It is nil if there is neither.
func (d darks) pedestal(c *call, r running) (*pedestal.Pedestal, error) {
	if d.Samples != nil && *d.Samples == 0 {
		return nil, errors.New("samples cannot be 0")
	}
	c.warn(inputs.MaskWarnings(d.Mask.Mask)...)
	samples := *cmp.Or(d.Samples, new(0))
	if d.Dark.Source != nil {
		o, err := r.over(c, "darks", d.Dark.Info())
		if err != nil {
			return nil, err
		}
		p, summary, err := pedestal.Measure(c, d.Dark.Source, pedestal.Options{Samples: samples, CommonMode: d.CommonMode, Mask: d.Mask.Mask, Compute: o})
		if err == nil {
			c.warn(summary.Warnings...)
		}
		return p, err
	}
	p := d.Pedestal.Pedestal
	if p == nil {
		return nil, nil
	}
	if d.CommonMode != "" && d.CommonMode != p.CommonMode {
		return nil, fmt.Errorf("%s was not measured with common mode %q, which applies to the darks too; measure it again", p.Name, d.CommonMode)
	}
	p.Samples = cmp.Or(samples, p.Samples)
	return p, p.Exclude(d.Mask.Mask)
}

// files returns those that no output may replace.
func (d darks) files() []string {
	files := []string{d.Mask.Name}
	if d.Pedestal.Pedestal != nil {
		files = append(files, d.Pedestal.Name, sidecar.Path(d.Pedestal.Name))
	}
	if d.Dark.Source != nil {
		files = append(files, d.Dark.Info().Files...)
	}
	return files
}

// pedestalValue is an argument: a sluice.Pedestal, or the path of one.
type pedestalValue struct {
	*pedestal.Pedestal
	path string
}

// pedestalFields are those of a sluice.Pedestal.
type pedestalFields struct {
	Mean       array[float64] `json:"mean"`
	Noise      array[float64] `json:"noise"`
	WarmNoise  array[float64] `json:"warm_noise"`
	Samples    int            `json:"samples"`
	Darks      int            `json:"darks"`
	CommonMode string         `json:"common_mode"`
	Step       float64        `json:"step"`
	Stages     array[float64] `json:"stages"`
	StageDarks [3]int         `json:"stage_darks"`
}

func fieldsOf(p *pedestal.Pedestal) *pedestalFields {
	if p == nil {
		return nil
	}
	f := &pedestalFields{Mean: planeOf(p.Mean, p.Shape), Noise: planeOf(p.Noise, p.Shape), WarmNoise: planeOf(p.WarmNoise, p.Shape),
		Samples: p.Samples, Darks: p.Darks, CommonMode: p.CommonMode, Step: p.Step}
	if p.Stages != nil {
		f.Stages, f.StageDarks = arrayOf(slices.Concat(p.Stages.Mean[:]...), 3, p.Shape.Rows, p.Shape.Cols), p.Stages.Darks
	}
	return f
}

func (p *pedestalValue) UnmarshalJSON(text []byte) (err error) {
	if path, ok := pathIn(text); ok {
		p.path = path
		p.Pedestal, err = format.ReadPedestal(path)
		return err
	}
	var f *pedestalFields
	if err := json.Unmarshal(text, &f); err != nil || f == nil {
		return err
	}
	// These are copies, since masking changes them.
	p.Pedestal = &pedestal.Pedestal{Name: "the Pedestal", Shape: f.Mean.plane(), Samples: f.Samples, Darks: f.Darks, CommonMode: f.CommonMode, Step: f.Step,
		Mean: slices.Clone(f.Mean.values), Noise: slices.Clone(f.Noise.values), WarmNoise: slices.Clone(f.WarmNoise.values)}
	if f.Stages.values != nil {
		p.Stages = &pedestal.Stages{Mean: [3][]float64(slices.Collect(slices.Chunk(slices.Clone(f.Stages.values), p.Shape.Pixels()))), Darks: f.StageDarks}
	}
	return p.Check()
}

// pathIn returns the path in an argument that may be one.
func pathIn(text []byte) (path string, ok bool) {
	ok = text[0] == '"' && json.Unmarshal(text, &path) == nil
	return path, ok
}

// mask is a 2-D array of bytes or the path of a mask.
type mask struct {
	frame.Mask
	path string
}

func (m *mask) UnmarshalJSON(text []byte) (err error) {
	if path, ok := pathIn(text); ok {
		m.path = path
		m.Mask, err = format.ReadMask(path)
		return err
	}
	var bad array[uint8]
	if err := bad.UnmarshalJSON(text); err != nil || bad.shape == nil {
		return err
	}
	m.Mask = frame.Mask{Name: "the mask", Shape: bad.plane(), Bad: make([]bool, len(bad.values))}
	for i, value := range bad.values {
		m.Bad[i] = value != 0
	}
	return nil
}
