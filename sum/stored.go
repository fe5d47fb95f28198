package sum

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/engine/survey"
	calibrator "github.com/sluice-xray/sluice/internal/kernel/energy"
	kernel "github.com/sluice-xray/sluice/internal/kernel/sum"
)

// addStored runs the frames that need no pedestal to be followed.
func (s *Summer) addStored(ctx context.Context) (*Result, *Summary, error) {
	src, info, o := s.src, s.src.Info(), s.options
	var asStored *kernel.Scrubber
	if o.Quantity() != Raw {
		var err error
		asStored = kernel.NewScrubber(info, spansOf(s.masked), o.Compute.Plain)
		if src, err = s.rescaled(asStored.Source(src)); err != nil {
			return nil, nil, err
		}
	}
	scrubber, losses := kernel.NewScrubber(src.Info(), spansOf(s.masked), o.Compute.Plain), survey.NewTally(info)
	config := s.config()
	config.Marks = s.Regions == nil && scrubber.LeaveMarks()
	if src = scrubber.Source(src); s.Regions != nil {
		s.series.excessOf = s.storedExcess(cmp.Or(asStored, scrubber))
	}
	config.Each = func(slot *pipeline.Slot) error {
		for _, meta := range slot.Frames.Meta {
			losses.Add([]frame.Meta{kernel.AsRead(meta)})
		}
		return s.add(slot, slot.Frames, nil)
	}
	if order := s.orderByPhase(); order != nil {
		src = order.source(src)
		config.Each = func(slot *pipeline.Slot) error { return s.add(slot, slot.Frames, order.note(slot, &losses)) }
	}
	stage, err := kernel.Start(src, config, o.Compute)
	if err != nil {
		return nil, nil, err
	}
	defer stage.Close()
	if err := s.begin(stage, scrubber); err != nil {
		return nil, nil, err
	}
	line, err := offload.Job(stage, src, o.Compute, nil).Run(ctx)
	r, err := s.end(err)
	if err != nil {
		return nil, nil, err
	}
	if asStored != nil {
		r.SaturatedValues += asStored.Above.Load()
	}
	lost := losses.Losses()
	summary := &Summary{Frames: line.Frames, Losses: lost.Totals(info), Warnings: lost.Warnings(info), Backend: stage.Backend(), Timeline: line}
	warn, n := survey.Notes{Name: info.Name, All: summary.Warnings}, r.SaturatedValues
	if info.Detector == frame.Jungfrau && !adc.IsCalibrated(info) {
		warn.If(n > 0, "left out %s in G1 or G2, whose gain bits cannot be added; give %w", words.Count(n, "pixel value"), option.Named("gain"))
	} else {
		warn.If(n > 0, "left out %s", words.Count(n, "saturated pixel value"))
	}
	summary.Warnings = warn.All
	return r, summary, nil
}

func (s *Summer) config() kernel.Config {
	return kernel.Config{Rule: s.rule, Most: s.Groups.Most(), Expected: s.expectedImages(), Masked: spansOf(s.masked), OnHost: s.Regions != nil}
}

// expectedImages returns how many there will be at least, as far as the rule tells.
func (s *Summer) expectedImages() int {
	switch kind := s.Groups.Rule().Kind; {
	case s.NoImages:
		return 0
	case kind == group.Cycle || kind == group.File || kind == group.Block && pipeline.StreamOf(s.src) == nil:
		return min(s.Groups.Most(), s.src.Info().Frames)
	}
	return 1
}

// begin readies the sums for the first frame.
func (s *Summer) begin(planes kernel.Planes, scrubber *kernel.Scrubber) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.planes, s.scrubber = planes, scrubber
	return s.series.begin(s.rule.Type, nil, s.options.Gain, s.options.Compute.Plain)
}

// rescaled returns frames that are calibrated already, less the pedestal, over the gain, and as whole photons.
func (s *Summer) rescaled(src frame.Source) (frame.Source, error) {
	o, src := s.options, adc.Native(src)
	info, levels, gains := src.Info(), make([]float64, s.rule.Pixels), slices.Repeat([]float64{1}, s.rule.Pixels)
	for i, c := range []energy.Constants{o.Pedestal, o.Gain} {
		if c.Planes == nil {
			continue
		} else if c.Shape != info.Shape || len(c.Planes) == 0 || len(c.Planes[0]) != s.rule.Pixels {
			return nil, fmt.Errorf("%s is %v, but the frames of %s are %v (rows x columns)", c.Name, c.Shape, info.Name, info.Shape)
		}
		copy([][]float64{levels, gains}[i], c.Planes[0])
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.mask(func(pixel int) bool { return math.IsNaN(levels[pixel]) || !calibrator.IsGain(gains[pixel]) })
	perPhoton := 1 / o.PhotonEnergy
	if scale, isScaled := info.Details["scale"].(float64); isScaled && o.Gain.Planes == nil {
		perPhoton *= scale
	}
	info.Type, info.Converted = s.rule.Type, true
	return adc.Converted(src, info, func(dst, stored []byte, _ *frame.Meta) error {
		floats, counts := frame.Values[float32](dst), frame.Values[int32](dst)
		for i, value := range frame.Values[float32](stored) {
			switch value := (float64(value) - levels[i]) / gains[i]; {
			case o.PhotonEnergy == 0:
				floats[i] = float32(value)
			case math.IsNaN(value):
				counts[i] = math.MinInt32
			default:
				counts[i] = int32(min(max(math.RoundToEven(value*perPhoton), 0), math.MaxInt32))
			}
		}
		return nil
	}), nil
}
