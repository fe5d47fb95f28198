package energy

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/engine/survey"
)

// Limits of PhotonEnergy, in keV. The upper one catches most values in eV.
const (
	leastPhotonEnergy = 0.01
	mostPhotonEnergy  = 500
)

// Options are the settings of Convert. The zero value gives keV.
type Options struct {
	// PhotonEnergy, in keV, turns each energy into the nearest whole number of
	// such photons. Ties go to the even number, and no count is below 0.
	PhotonEnergy float64
	Mask         frame.Mask
	Compute      compute.Options
}

// Check returns an error if an option is out of range.
func (o Options) Check() error {
	if inRange := o.PhotonEnergy >= leastPhotonEnergy && o.PhotonEnergy <= mostPhotonEnergy; !inRange && o.PhotonEnergy != 0 {
		return fmt.Errorf("the photon energy must be from %v to %v keV, not %v", leastPhotonEnergy, mostPhotonEnergy, o.PhotonEnergy)
	}
	return o.Compute.Check()
}

// Unit returns "keV" or "photons".
func (o Options) Unit() string {
	if o.PhotonEnergy != 0 {
		return "photons"
	}
	return "keV"
}

// Output describes the frames that Convert makes of a source's. They name no
// detector, so that nothing looks for gain bits in them.
func (o Options) Output(raw frame.Info) frame.Info {
	details := map[string]any{}
	maps.Copy(details, raw.Details)
	details["unit"] = o.Unit()
	if o.PhotonEnergy != 0 {
		details["photon_energy"] = o.PhotonEnergy
	}
	return frame.Info{Name: raw.Name, Shape: raw.Shape, Type: frame.Float32, Frames: raw.Frames, Geometry: raw.Geometry, Fields: raw.Fields, Details: details}
}

// stage is a back end, for one run.
type stage interface {
	Ring() pipeline.Ring
	Close() error
	steps() []pipeline.Step
	// result returns a slot's float32 frames, once it has passed the steps.
	result(*pipeline.Slot) []byte
	// totals returns the NaN of each cause, and the switches of each pixel.
	totals() (counts []int64, switched []uint32, err error)
}

// Convert calibrates the frames of src and writes them to sink, as float32 with
// the Meta of the raw ones. It calls sink on the caller's goroutine. The source
// may be a frame.Stream.
//
// The frames carry gain bits if they are a JUNGFRAU's, or if they name no
// detector and either set of constants has three planes.
func Convert(ctx context.Context, src frame.Source, pedestal, gain Constants, sink frame.Sink, o Options) (*Summary, error) {
	info := src.Info()
	t, err := newTable(info, pedestal, gain, o)
	if err != nil {
		return nil, err
	}
	stage, backend, err := chooseStage(t, info, o.Compute)
	if err != nil {
		return nil, err
	}
	defer stage.Close()

	losses := lossTally{Tally: survey.NewTally(src.Info()), masked: o.Mask.Bad}
	write := pipeline.Step{Engine: pipeline.Write, Do: func(slot *pipeline.Slot) error {
		losses.add(slot.Frames.Meta)
		return sink.Write(frame.Batch{Pixels: stage.result(slot), Meta: slot.Frames.Meta})
	}}
	line, err := pipeline.Job{Source: adc.Values(src), Options: o.Compute, Ring: stage.Ring(), Steps: append(stage.steps(), write)}.Run(ctx)
	if err != nil {
		return nil, err
	}
	counts, switched, err := stage.totals()
	if err != nil {
		return nil, err
	}
	s := &Summary{Totals: newTotals(info, line.Frames, &losses, counts, switched), Switched: switched, Backend: backend, Timeline: line}
	s.Warnings = s.warnings(info, pedestal, gain)
	return s, nil
}

func chooseStage(t *table, info frame.Info, o compute.Options) (stage, compute.Backend, error) {
	raw := info
	raw.Type = frame.Uint16
	batch, err := pipeline.BatchFrames(raw, o)
	if err != nil {
		return nil, compute.Backend{}, err
	}
	var gpu *gpuStage
	// A pixel takes well under a nanosecond, so the work is counted in fours.
	work := offload.Work{Pixels: info.Frames * t.pixels / 4, SIMD: time.Nanosecond, Plain: 10 * time.Nanosecond}
	backend, err := offload.Choose(o, batch, work, func() (_ *offload.Engine, err error) {
		gpu, err = newGPUStage(t, info.Frames, batch)
		return gpu.Engine, err
	})
	if err != nil || backend.Device == compute.GPU {
		return gpu, backend, err
	}
	cpu, err := newCPUStage(t, info.Frames, batch, backend.Threads, o.Plain)
	return cpu, backend, err
}
