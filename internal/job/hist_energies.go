package job

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	energykernel "github.com/sluice-xray/sluice/internal/kernel/energy"
	histkernel "github.com/sluice-xray/sluice/internal/kernel/hist"
)

// energyCounter counts the very values that the energy job would write.
func (h *Hist) energyCounter(ctx context.Context, r *stageRun, constants constantsReader, converting energy.Options, o hist.Options, counted *atomic.Int64) (c counter, err error) {
	levels, gain, err := constants(ctx)
	if err != nil {
		return c, err
	}
	energies := converting.Output(r.info)
	if !h.Range.given() {
		converting.Compute = compute.Options{Device: compute.CPU, Threads: h.Threads}
		o.Axis, err = r.guessAxis(ctx, energies, o, func(piece frame.Source) (frame.Source, error) {
			return energiesInMemory(ctx, piece, levels, gain, converting)
		})
		if err != nil {
			return c, err
		}
	}
	converting.Compute = r.counting(counted)
	converting.Compute.Batch = cmp.Or(converting.Compute.Batch, min(histkernel.BatchFrames(energies), max(1, energies.Frames)))
	sink, err := hist.NewEnergySink(energies, withoutGain(gain, r.info), o)

	settings := h.settings(r.run, r.first, nil)
	settings["dark"], settings["pedestal"], settings["threshold"] = h.darkFile(), h.Pedestal, h.Measuring.rule()
	settings["samples"], settings["common_mode"], settings["keep_hot"] = h.Samples, h.CommonMode, h.KeepHot
	return counter{Filler: sink.Filler, settings: settings, fill: func() (*hist.Summary, error) {
		s, err := energy.Convert(ctx, r.data, levels, gain, sink, converting)
		if err != nil {
			return nil, err
		}
		return &hist.Summary{Frames: s.Frames, Losses: s.Losses, Corrections: s.Corrections, Pedestal: s.Pedestal, Warnings: s.Warnings, Backend: s.Backend, Timeline: s.Timeline}, nil
	}}, err
}

func energiesInMemory(ctx context.Context, raw frame.Source, levels, gain energy.Constants, o energy.Options) (frame.Source, error) {
	info := o.Output(raw.Info())
	values := make([]float32, 0, info.Frames*info.Shape.Pixels())
	_, err := energy.Convert(ctx, raw, levels, gain, frame.SinkFunc(func(b frame.Batch) error {
		values = append(values, frame.Values[float32](b.Pixels)...)
		return nil
	}), o)
	if err != nil {
		return nil, err
	}
	held, err := frame.FromMemory(info.Shape, values)
	if err != nil {
		return nil, err
	}
	return frame.Wrap(held, info, frame.Changes{}), nil
}

// withoutGain marks the pixels that have a gain in no stage, mode or storage cell. It is nil where
// double-size pixels are shared out, since a value may then come from a neighbour.
func withoutGain(gain energy.Constants, raw frame.Info) []bool {
	if raw.Layout.Shares() || gain.Shape != raw.Shape {
		return nil
	}
	planes := slices.Concat(gain.Planes, gain.HighGain)
	for _, cell := range gain.Cells {
		planes = slices.Concat(planes, cell.Planes, cell.HighGain)
	}
	lacking := make([]bool, raw.Shape.Pixels())
	for pixel := range lacking {
		lacking[pixel] = !slices.ContainsFunc(planes, func(plane []float64) bool { return pixel < len(plane) && energykernel.IsGain(plane[pixel]) })
	}
	return lacking
}
