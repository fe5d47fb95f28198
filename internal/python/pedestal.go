package python

import (
	"encoding/json"
	"slices"

	"github.com/sluice-xray/sluice/internal/format/sls"
	"github.com/sluice-xray/sluice/pedestal"
)

// Pedestal is an argument: a sluice.Pedestal, or None.
type Pedestal struct{ *pedestal.Pedestal }

// pedestalFields are those of a sluice.Pedestal.
type pedestalFields struct {
	Mean       Array[float64] `json:"mean"`
	Noise      Array[float64] `json:"noise"`
	WarmNoise  Array[float64] `json:"warm_noise"`
	Samples    int            `json:"samples"`
	Darks      int            `json:"darks"`
	CommonMode string         `json:"common_mode"`
	Step       float64        `json:"step"`
	Stages     Array[float64] `json:"stages"`
	StageDarks [3]int         `json:"stage_darks"`
	Details    map[string]any `json:"details"`
	Auto       *robustFields  `json:"auto"`
}

// robustFields are those of a sluice.RobustPedestal.
type robustFields struct {
	pedestal.Robust
	Level  Array[float64] `json:"level"`
	Noise  Array[float64] `json:"noise"`
	Resume *Held[any]     `json:"resume"`
}

func fieldsOf(p *pedestal.Pedestal) *pedestalFields {
	if p == nil {
		return nil
	}
	f := &pedestalFields{Mean: PlaneOf(p.Mean, p.Shape), Noise: PlaneOf(p.Noise, p.Shape), WarmNoise: PlaneOf(p.WarmNoise, p.Shape),
		Samples: p.Samples, Darks: p.Darks, CommonMode: p.CommonMode, Step: p.Step, Details: sls.GeometryDetails(p.Geometry)}
	if p.Stages != nil {
		f.Stages, f.StageDarks = ArrayOf(slices.Concat(p.Stages.Mean[:]...), 3, p.Shape.Rows, p.Shape.Cols), p.Stages.Darks
	}
	if a := p.Auto; a != nil {
		f.Auto = &robustFields{Robust: *a, Level: PlaneOf(a.Level, p.Shape), Noise: PlaneOf(a.Noise, p.Shape)}
		if a.Resume != nil {
			f.Auto.Resume = new(Hold(a.Resume))
		}
	}
	return f
}

// UnmarshalJSON copies the planes, which may outlive the call.
func (p *Pedestal) UnmarshalJSON(text []byte) error {
	var f *pedestalFields
	if err := json.Unmarshal(text, &f); err != nil || f == nil {
		return err
	}
	geometry, err := sls.StoredGeometry(f.Details)
	if err != nil {
		return err
	}
	p.Pedestal = &pedestal.Pedestal{Name: "the Pedestal", Shape: f.Mean.Plane(), Samples: f.Samples, Darks: f.Darks, CommonMode: f.CommonMode, Step: f.Step,
		Geometry: geometry, Mean: slices.Clone(f.Mean.Values), Noise: slices.Clone(f.Noise.Values), WarmNoise: slices.Clone(f.WarmNoise.Values)}
	if f.Stages.Values != nil {
		p.Stages = &pedestal.Stages{Mean: [3][]float64(slices.Collect(slices.Chunk(slices.Clone(f.Stages.Values), p.Shape.Pixels()))), Darks: f.StageDarks}
	}
	if a := f.Auto; a != nil {
		p.Auto = &a.Robust
		p.Auto.Level, p.Auto.Noise = slices.Clone(a.Level.Values), slices.Clone(a.Noise.Values)
		if a.Resume != nil {
			p.Auto.Resume = a.Resume.Value
		}
	}
	return p.Check()
}
