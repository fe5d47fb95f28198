package sum

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	calibrator "github.com/sluice-xray/sluice/internal/kernel/energy"
	kernel "github.com/sluice-xray/sluice/internal/kernel/sum"
)

// quantumOf returns a power of two near 1/4096 of an ADU. That is finer than float32 holds a
// pedestal, and float64 adds its multiples exactly up to 10¹² ADU.
func quantumOf(gain energy.Constants) float64 {
	typical := 1.0
	if len(gain.Planes) > 0 {
		if median := robust.RoughMedian(gain.Planes[0]); calibrator.IsGain(median) {
			typical = median
		}
	}
	_, exponent := math.Frexp(typical)
	return math.Ldexp(1, -11-exponent)
}

// addCalibrated has package energy make the values, and adds them on the same device.
func (s *Summer) addCalibrated(ctx context.Context) (*Result, *Summary, error) {
	o, info, gain := s.options, s.src.Info(), s.options.Gain
	if gain.Planes == nil {
		gain = energy.Constants{Name: "a sum without gains", Shape: info.Shape, Planes: [][]float64{slices.Repeat([]float64{1}, s.rule.Pixels)}}
	}
	how := energy.Options{PhotonEnergy: o.PhotonEnergy, Values: s.rule.Type, Threshold: o.Threshold, Mask: o.Mask, Compute: o.Compute}
	sink := &consumer{Summer: s, values: how.Output(info)}
	s.series.excessOf = s.rawExcess()
	c, err := energy.Convert(ctx, s.src, o.Pedestal, gain, sink, how)
	if err != nil {
		_, err = s.end(err)
		return nil, nil, err
	}
	r := sink.sums
	r.SaturatedValues = c.NaN.Saturated + c.Overflows
	summary := &Summary{Frames: c.Frames, Losses: c.Losses, Calibration: &c.Totals, Corrections: c.Corrections, Pedestal: c.Pedestal,
		PulsedFrames: s.series.pulsed, Warnings: c.Warnings, Backend: c.Backend, Timeline: c.Timeline}
	if k := c.Corrections; k != nil && 2*k.BrightFrames > k.Frames {
		summary.Warnings = append(summary.Warnings, fmt.Errorf("%s: %d of its %s are too bright to show the pedestal, so any drift since the darks is in the sums; take the darks just before such a run",
			info.Name, k.BrightFrames, words.Count(k.Frames, "frame")))
	}
	if n := summary.PulsedFrames; n > 0 {
		outcome := "that is added as signal"
		if o.Quantity() == Counts {
			summary.PulsedFrames, outcome = 0, "whole photons lack that"
		}
		summary.Warnings = append(summary.Warnings, fmt.Errorf("%s: all pixels rose together for a moment in %s, as in a test pulse, and %s; with %w, no even signal is taken for an offset",
			info.Name, words.Count(n, "frame"), outcome, option.With("threshold", "fixed")))
	}
	return r, summary, nil
}

// consumer is a calibrator.Consumer.
type consumer struct {
	*Summer
	values frame.Info
	card   *kernel.Card // or nil
	sums   *Result
}

func (*consumer) Write(frame.Batch) error { return nil }

func (c *consumer) Offset(adu float64, measured bool) { c.series.offsets.push(offset{adu, measured}) }

func (c *consumer) End(failure error) (err error) {
	c.sums, err = c.end(failure)
	return err
}

func (c *consumer) Begin(masked []bool, noise []float64) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.mask(func(pixel int) bool {
		isShared := c.src.Info().Layout.Shares() && c.src.Info().Validity.Flags != nil && c.src.Info().Validity.Flags[pixel]&frame.GapPixel != 0
		return !isShared && (masked != nil && masked[pixel] || lacks(c.options.Pedestal, pixel, isLevel) || lacks(c.options.Gain, pixel, calibrator.IsGain))
	})
	return c.series.begin(c.rule.Type, noise, c.options.Gain, c.options.Compute.Plain)
}

func (c *consumer) OnGPU(s *offload.Setup) offload.Part {
	config := c.config()
	config.Marks = true
	c.card = kernel.NewCard(s, config, func(slot *pipeline.Slot) cuda.Pointer { return s.Target(slot.Index) })
	if z := c.series.zones; z != nil {
		c.card.Total(s, z.stretches, len(z.set.Members))
	}
	return func(slot *pipeline.Slot) error { return c.card.Inspect(s.Downloads, slot) }
}

func (c *consumer) Join(on compute.Device, frames func(*pipeline.Slot) frame.Batch) []pipeline.Step {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	findLost := c.readyPlanes(on, frames)
	return []pipeline.Step{{Do: func(slot *pipeline.Slot) error {
		for i := range slot.Frames.Meta {
			slot.Frames.Meta[i].Lost = slot.Frames.Meta[i].Lost[:0] // they are marked, and double-size pixels have passed that on
		}
		findLost(slot)
		return nil
	}}, {Do: func(slot *pipeline.Slot) error { return c.add(slot, frames(slot), nil) }}}
}

// readyPlanes returns what gives a batch its Lost, unless the planes find the marks while they add.
func (c *consumer) readyPlanes(on compute.Device, frames func(*pipeline.Slot) frame.Batch) (findLost func(*pipeline.Slot)) {
	if on == compute.GPU && c.card != nil {
		if c.planes = c.card; c.series.zones != nil {
			c.series.zones.card = c.card
		}
		return func(slot *pipeline.Slot) {
			for i, metas := 0, slot.Frames.Meta; i < len(metas); i++ {
				c.card.EachMarked(slot, i, func(span frame.Span) { metas[i].Lost = append(metas[i].Lost, span) })
			}
		}
	}
	config, plain := c.config(), c.options.Compute.Plain
	config.Marks = c.Regions == nil && c.rule.Type.IsFloat()
	if c.planes = kernel.OnHost(config, plain); config.Marks {
		return func(*pipeline.Slot) {}
	}
	scrubber := kernel.NewScrubber(c.values, config.Masked, plain)
	scrub := func(slot *pipeline.Slot, first, end int) {
		for b, i := frames(slot), first; i < end; i++ {
			_ = scrubber.Scrub(b.Frame(i), &b.Meta[i]) // which refuses only 64-bit numbers
		}
	}
	return func(slot *pipeline.Slot) {
		slot.Share(pipeline.Arrange, slot.Frames.Len(), framesAtOnce(c.rule.Pixels), scrub)
	}
}

func isLevel(level float64) bool { return !math.IsNaN(level) }

// lacks says whether constants that serve all frames have none for a pixel, in any gain stage.
func lacks(c energy.Constants, pixel int, isKnown func(float64) bool) bool {
	return c.Planes != nil && c.Cells == nil && c.HighGain == nil && !slices.ContainsFunc(c.Planes, func(plane []float64) bool { return isKnown(plane[pixel]) })
}

// framesAtOnce returns how many frames are worth handing to a reader.
func framesAtOnce(pixels int) int { return max(1, (1<<17)/pixels) }
