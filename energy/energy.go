package energy

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/autopedestal"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/engine/survey"
	kernel "github.com/sluice-xray/sluice/internal/kernel/energy"
)

// Convert calibrates the frames of src and writes them to sink, with
// the Meta of the raw ones. It calls sink on the caller's goroutine. The source
// may be a frame.Stream.
//
// The frames carry gain bits if they are a JUNGFRAU's, or if they name no
// detector and either set of constants has three planes.
func Convert(ctx context.Context, src frame.Source, pedestal, gain Constants, sink frame.Sink, o Options) (*Summary, error) {
	info := src.Info()
	constants := &readouts{info.Name, pedestal, gain}
	t, auto, err := newTable(info, constants, o, true)
	if err != nil {
		return nil, err
	}
	out := pipeline.Output{Sink: sink, Info: frame.Info{Shape: info.Shape, Type: o.values()}}
	t.Drafting = out.Compresses() && o.IsWhole() && o.PhotonEnergy != 0 && !info.Layout.Shares()
	consumer, _ := sink.(kernel.Consumer)
	var noise []float64
	if auto != nil && consumer != nil {
		noise, auto.Dense = auto.Noise, true
		auto.TellOffsets(consumer.Offset)
	}
	if consumer != nil {
		if err := consumer.Begin(t.Masked, noise); err != nil {
			return nil, err
		}
	}
	var weak *weakLight
	if auto != nil && o.PhotonEnergy == 0 && info.Shape.Rows >= sampledRows { // whole photons are rounded by far more
		weak = &weakLight{shape: info.Shape, values: o.values(), scale: o.Scale(), constants: constants, noise: auto.Noise, sigmas: make([]float64, sampledRows*info.Shape.Cols)}
		t.Sample = weak.sampleOf
	}
	if !info.Layout.Shares() { // which is done on the host
		t.Keeper = consumer
	}
	src = pedestal.levelled(src)
	stage, err := kernel.Start(src, t, o.Compute)
	if err != nil {
		return nil, err
	}
	defer stage.Close()

	losses := lossTally{Tally: survey.NewTally(info), masked: t.Masked}
	out.Frames = func(slot *pipeline.Slot) frame.Batch {
		return frame.Batch{Pixels: stage.Output(slot), Meta: slot.Frames.Meta}
	}
	out.Drafts, out.Watch = stage.Drafts, func(b frame.Batch) {
		if losses.add(b.Meta); weak != nil {
			weak.add(b)
		}
	}
	if info.Layout.Shares() {
		out.Change = func(b frame.Batch) { share(info, o.values(), b) }
	}
	job := offload.Job(stage, src, o.Compute, nil)
	job.Steps = append(job.Steps, out.Steps()...)
	if consumer != nil {
		job.Steps = append(job.Steps, consumer.Join(stage.Backend().Device, out.Frames)...)
	}
	if auto != nil && pedestal.Cells != nil {
		job.Keep = 1
	}
	line, err := job.Run(ctx)
	if consumer != nil {
		err = consumer.End(err)
	}
	if err != nil {
		return nil, err
	}
	counts, switched, err := stage.Totals()
	if err != nil {
		return nil, err
	}
	s := &Summary{Totals: newTotals(info, line.Frames, &losses, counts, switched), Switched: switched, Backend: stage.Backend(), Timeline: line}
	s.Warnings = s.warnings(info, constants, o, consumer != nil)
	switch p := pedestal.measured; {
	case auto != nil:
		s.Pedestal, s.Corrections = auto.End()
		s.Warnings = slices.Concat(s.Warnings, autopedestal.Warnings(s.Corrections, info), autopedestal.CellWarnings(s.Pedestal, src, s.Frames))
		if weak != nil && weak.isLost() {
			s.Warnings = append(s.Warnings, fmt.Errorf("%s: its photons are so weak that the pedestal takes part of their charge for an offset, "+
				"so sums of these energies are too low; for true sums, take fresh darks and give %w", info.Name, option.With("threshold", "fixed")))
		}
	case p != nil && p.CommonMode != "":
		s.Warnings = append(s.Warnings, fmt.Errorf("%s: its common mode (%s) is subtracted from energies only with %w", p.Name, p.CommonMode, option.With("threshold", "auto")))
	}
	return s, nil
}

// NewSource returns the frames that Convert would write with a fixed pedestal, as a source
// for another stage, which can follow its own. It is a frame.Stream if src is one, and closing it closes src.
//
// Frames are calibrated on the CPU, by whichever goroutine reads them, so of
// o.Compute only Plain applies. The stage that reads them counts their NaN as absent;
// only Convert tells the causes apart.
func NewSource(src frame.Source, pedestal, gain Constants, o Options) (frame.Source, error) {
	raw := src.Info()
	t, _, err := newTable(raw, &readouts{raw.Name, pedestal, gain}, o, false)
	if err != nil {
		return nil, err
	}
	info := o.Output(raw)
	info.Files, info.Skipped = raw.Files, raw.Skipped
	info.Warnings = slices.Concat(raw.Warnings, pedestal.Warnings, gain.Warnings)

	converters := sync.Pool{New: func() any { return t.NewConverter(o.Compute.Plain) }}
	return adc.Converted(pedestal.levelled(src), info, func(dst, stored []byte, meta *frame.Meta) error {
		c := converters.Get().(*kernel.Converter)
		defer converters.Put(c)
		err := c.Convert(dst, frame.Values[uint16](stored), *meta)
		share(raw, info.Type, frame.Batch{Pixels: dst, Meta: []frame.Meta{*meta}})
		return err
	}), nil
}
