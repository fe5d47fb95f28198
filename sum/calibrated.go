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
	"github.com/sluice-xray/sluice/region"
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
	scans  bool         // the host looks at every value before it is added
	sums   *Result
}

func (*consumer) Write(frame.Batch) error { return nil }

func (c *consumer) Offset(adu float64, measured bool) { c.series.offsets.push(offset{adu, measured}) }

func (c *consumer) End(failure error) (err error) {
	c.sums, err = c.end(failure)
	return err
}

func (c *consumer) OnGPU(s *offload.Setup) (needed frame.Span, download offload.Part) {
	config := c.config()
	config.Marks = true
	c.card = kernel.NewCard(s, config, func(slot *pipeline.Slot) cuda.Pointer { return s.Target(slot.Index) })
	if c.Regions != nil {
		needed = surroundings(c.Regions)
	}
	return needed, func(slot *pipeline.Slot) error { return c.card.FindMarks(s.Downloads, slot) }
}

// surroundings returns all pixels that a series reads: those of the regions, and up to two rows and columns away.
func surroundings(set *region.Set) frame.Span {
	first, last, margin := 0, len(set.Zones)-1, 2*set.Shape.Cols+2
	for first < last && set.Zones[first] == region.None {
		first++
	}
	for first < last && set.Zones[last] == region.None {
		last--
	}
	return frame.Span{Start: max(0, first-margin), End: min(last+1+margin, len(set.Zones))}
}

func (c *consumer) Join(on compute.Device, masked []bool, noise []float64, frames func(*pipeline.Slot) frame.Batch) []pipeline.Step {
	c.mutex.Lock()
	c.mask(func(pixel int) bool {
		isShared := c.src.Info().Layout.Shares() && c.src.Info().Validity.Flags != nil && c.src.Info().Validity.Flags[pixel]&frame.GapPixel != 0
		return !isShared && (masked != nil && masked[pixel] || lacks(c.options.Pedestal, pixel, isLevel) || lacks(c.options.Gain, pixel, calibrator.IsGain))
	})
	c.mutex.Unlock()
	planes, scrub := c.planesOn(on)
	refusal := c.begin(planes, nil, noise)
	prepare := func(slot *pipeline.Slot, first, end int) {
		for b, i := frames(slot), first; i < end; i++ {
			b.Meta[i].Lost = b.Meta[i].Lost[:0] // they are marked, and double-size pixels have passed that on
			scrub(slot, b, i)
		}
	}
	return []pipeline.Step{{Do: func(slot *pipeline.Slot) error {
		if n := slot.Frames.Len(); c.scans {
			slot.Share(pipeline.Arrange, n, framesAtOnce(c.rule.Pixels), prepare)
		} else {
			prepare(slot, 0, n)
		}
		return refusal
	}}, {Do: func(slot *pipeline.Slot) error { return c.add(slot, frames(slot), nil) }}}
}

// planesOn also returns what readies a frame for them and for the series.
func (c *consumer) planesOn(device compute.Device) (_ kernel.Planes, scrub func(slot *pipeline.Slot, b frame.Batch, i int)) {
	config, plain := c.config(), c.options.Compute.Plain
	if device == compute.GPU && c.card != nil {
		c.card.Mask(config.Masked)
		return c.card, func(slot *pipeline.Slot, b frame.Batch, i int) {
			c.card.EachMarked(slot, i, func(span frame.Span) {
				if b.Meta[i].Lost = append(b.Meta[i].Lost, span); c.Regions != nil {
					clear(b.Frame(i)[span.Start*c.rule.Type.Size() : span.End*c.rule.Type.Size()])
				}
			})
		}
	} else if config.Marks = c.Regions == nil && c.rule.Type.IsFloat(); config.Marks {
		return kernel.OnHost(config, plain), func(*pipeline.Slot, frame.Batch, int) {}
	}
	scrubber := kernel.NewScrubber(c.values, config.Masked, plain)
	c.scans = true
	return kernel.OnHost(config, plain), func(_ *pipeline.Slot, b frame.Batch, i int) {
		_ = scrubber.Scrub(b.Frame(i), &b.Meta[i]) // which refuses only 64-bit numbers
	}
}

func isLevel(level float64) bool { return !math.IsNaN(level) }

// lacks says whether constants that serve all frames have none for a pixel, in any gain stage.
func lacks(c energy.Constants, pixel int, isKnown func(float64) bool) bool {
	return c.Planes != nil && c.Cells == nil && c.HighGain == nil && !slices.ContainsFunc(c.Planes, func(plane []float64) bool { return isKnown(plane[pixel]) })
}

// framesAtOnce returns how many frames are worth handing to a reader.
func framesAtOnce(pixels int) int { return max(1, (1<<17)/pixels) }
