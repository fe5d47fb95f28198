package cluster

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/autopedestal"
	"github.com/sluice-xray/sluice/internal/engine/absence"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/engine/survey"
	"github.com/sluice-xray/sluice/internal/format/spanlist"
	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
	"github.com/sluice-xray/sluice/internal/kernel/finder"
	"github.com/sluice-xray/sluice/internal/kernel/health"
	"github.com/sluice-xray/sluice/internal/pileup"
	"github.com/sluice-xray/sluice/pedestal"
)

// maxSide is the most rows or columns that a record's coordinates can count.
const maxSide = 1 << 16

// Find finds the clusters in the frames of src and writes them to sink, which
// it calls on the caller's goroutine. It does not change the pedestal. The
// source may be a frame.Stream.
func Find(ctx context.Context, src frame.Source, start *pedestal.Pedestal, sink Sink, o Options) (*Summary, error) {
	if start == nil {
		return nil, fmt.Errorf("finding clusters in %s needs a pedestal", src.Info().Name)
	}
	start = start.WithFlagged(src.Info())
	src, o.Type = adc.NativeUnflagged(src), o.Output(src.Info()).Type
	rule, err := newRule(src.Info(), start, o)
	if err != nil {
		return nil, err
	}
	src = start.Levelled(src)
	var auto *autopedestal.Run
	var first finder.State
	if o.Threshold.IsPlain() {
		first = stateOf(start, o.Threshold)
	} else {
		auto = autopedestal.Begin(start, src.Info(), frame.Mask{})
		first, rule.Group, rule.Recover = finder.NewFollowing(&auto.Run, auto.Level, auto.Noise, start.Step), frame.Shape{}, false
	}
	tap, _ := sink.(finder.Tap)
	stage, err := finder.Start(src, rule, first, tap, o.Compute)
	if err != nil {
		return nil, err
	}
	defer stage.Close()

	batch := Batch{layout: o.layout()}
	s := &Summary{Backend: stage.Backend(), Totals: Totals{MaskedPixels: start.Masked()}}
	numbers, watch := survey.NewTally(src.Info()), finder.NewStallWatch(rule, s.MaskedPixels)
	census := pileup.Census{Shape: rule.Shape, Size: rule.Size}
	lacking := absence.Finder{Frames: absence.Frames{Source: src}}
	if levels := start.Mean; o.Absences != nil {
		if auto != nil {
			levels = auto.Level
		}
		lacking.Masked = absence.Where(len(levels), func(pixel int) bool { return math.IsNaN(levels[pixel]) })
		o.Absences.Mask(lacking.Masked)
	}
	job := offload.Job(stage, src, o.Compute, func(slot *pipeline.Slot) error {
		result := stage.Result(slot)
		numbers.Add(slot.Frames.Meta)
		for i, counts := range result.Counts {
			s.add(counts, rule.Recover)
			census.AddFrame(int(counts.Clusters))
			if auto == nil {
				watch.Add(slot.Frames.Meta[i].Number, counts)
			}
		}
		if err := tellLacks(o.Absences, &lacking, slot, result.Counts); err != nil {
			return err
		}
		if tap != nil {
			if err := tap.Deliver(slot); err != nil || !tap.WantsClusters() {
				return err
			}
		}
		batch.adopt(result, slot.Frames.Meta)
		return sink.Write(&batch)
	})
	job.Keep = health.LastFrames
	if s.Timeline, err = job.Run(ctx); tap != nil {
		err = cmp.Or(err, tap.Finish())
	}
	if err != nil {
		return nil, err
	}
	state, err := stage.State()
	if err != nil {
		return nil, err
	}
	census.Hits = state.Hits
	if s.Hits, s.PileUp = state.Hits, pileUpOf(&census); auto == nil {
		s.Pedestal = pedestalOf(state, start)
	} else {
		s.Pedestal, s.Corrections = auto.End()
		s.MaskedPixels += s.Corrections.MaskedHot() + s.Corrections.DeadPixels
	}
	if o.Absences != nil && s.Corrections.MaskedHot() > 0 {
		o.Absences.Mask(spansOf(s.Corrections.Hot, rule.Shape))
	}
	stalls, stalledAtEnd := watch.Finish()
	if s.Health, err = s.examine(src, rule, start, stalls); err != nil {
		return nil, err
	}
	losses := numbers.Losses()
	s.Losses = losses.Totals(src.Info())
	s.Warnings = append(losses.Warnings(src.Info()), s.warnings(src.Info(), o, stalledAtEnd)...)
	if auto != nil {
		s.Warnings = append(s.Warnings, autopedestal.CellWarnings(s.Pedestal, src, s.Frames)...)
	}
	return s, nil
}

func tellLacks(to Absences, lacking *absence.Finder, slot *pipeline.Slot, counts []finder.Counts) error {
	for i := 0; to != nil && i < len(counts); i++ {
		lost, err := lacking.In(slot, i, int(counts[i].Missing))
		if err != nil {
			return err
		} else if len(lost) > 0 {
			to.Lack(slot.First+i, lost)
		}
	}
	return nil
}

func spansOf(pixels []Pixel, sensor frame.Shape) (spans []frame.Span) {
	for _, p := range pixels {
		spans = append(spans, frame.Span{Start: p.Y*sensor.Cols + p.X, End: p.Y*sensor.Cols + p.X + 1})
	}
	return spanlist.Merge(spans)
}

func newRule(info frame.Info, start *pedestal.Pedestal, o Options) (finder.Rule, error) {
	if err := cmp.Or(o.Check(), start.CheckFor(info), start.CheckNoise()); err != nil {
		return finder.Rule{}, err
	}
	if adc.IsCalibrated(info) && o.Type != frame.Float32 {
		return finder.Rule{}, fmt.Errorf("%s holds calibrated floats, whose clusters are float32, not %s", info.Name, o.Type)
	}
	if max(info.Shape.Rows, info.Shape.Cols) > maxSide {
		return finder.Rule{}, fmt.Errorf("%s: frames of %v are past the finder's limit of %d rows or columns", info.Name, info.Shape, maxSide)
	}
	group, err := commonmode.Group(start.CommonMode, start.Shape)
	return finder.Rule{
		Shape: info.Shape, Size: o.layout().Size, Float: o.layout().Type == frame.Float32, Sigma: o.sigma(),
		Samples: start.Samples, Step: start.Step, Largest: info.Detector.LargestValue(), Group: group,
		Period: cmp.Or(o.RecoverAfter, finder.StallPeriod), Recover: o.RecoverAfter > 0,
	}, err
}

func stateOf(p *pedestal.Pedestal, threshold Threshold) finder.State {
	if threshold == Fixed {
		return finder.NewState(p.Mean, p.Noise, p.WarmNoise, p.Step)
	}
	return finder.NewState(p.Mean, p.Noise, nil, p.Step)
}

func pedestalOf(s finder.State, start *pedestal.Pedestal) *pedestal.Pedestal {
	p := *start
	p.Mean, p.Noise = s.MeanAndNoise()
	p.WarmNoise, p.Auto = slices.Clone(start.WarmNoise), nil
	return &p
}

// adopt makes the batch a view of a stage's result, and fills in its headers.
func (b *Batch) adopt(result finder.Result, meta []frame.Meta) {
	b.data, b.numbers, b.ends, b.lost = result.Data, b.numbers[:0], b.ends[:0], b.lost[:0]
	end := 0
	for i, counts := range result.Counts {
		binary.LittleEndian.PutUint32(b.data[end:], uint32(meta[i].Number))
		binary.LittleEndian.PutUint32(b.data[end+4:], counts.Clusters)
		end += headerBytes + int(counts.Clusters)*b.layout.RecordBytes()
		b.numbers, b.ends, b.lost = append(b.numbers, meta[i].Number), append(b.ends, end), append(b.lost, meta[i].LostPackets)
	}
}
