package filter

import (
	"context"
	"fmt"
	"maps"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/survey"
	kernel "github.com/sluice-xray/sluice/internal/kernel/filter"
	"github.com/sluice-xray/sluice/timeline"
)

// Options are the settings of Apply.
type Options struct {
	Chain   Chain
	Scale   Scale // needed unless the frames are uint8
	Compute compute.Options
}

// Check returns an error if an option is missing or out of range.
func (o Options) Check() error {
	if len(o.Chain.steps) == 0 {
		return fmt.Errorf("a filter needs a chain, such as %w blur,sobel,threshold=96", option.Named("chain"))
	}
	if err := o.Scale.check(); err != nil && o.Scale != (Scale{}) {
		return err
	}
	return o.Compute.Check()
}

// Output describes the frames that Apply makes of a source's. They name no
// detector, since they no longer hold its values.
func (o Options) Output(in frame.Info) frame.Info {
	details := map[string]any{}
	maps.Copy(details, in.Details)
	delete(details, "unit")
	delete(details, "scale")
	details["chain"] = o.Chain.String()
	if o.Scale != (Scale{}) {
		details["scale"] = o.Scale.String()
	}
	return frame.Info{Name: in.Name, Shape: in.Shape, Type: frame.Uint8, Frames: in.Frames, Geometry: in.Geometry, Fields: in.Fields, Details: details}
}

// Totals counts what went through the chain, and what the source lacked.
type Totals struct {
	Frames int `json:"frames"`
	frame.Losses
	Clipped Clipped `json:"clipped_pixels"`
}

// Summary is what Apply met. All but Backend and Timeline is the same on every device.
type Summary struct {
	Totals
	Warnings []error
	Backend  compute.Backend
	Timeline *timeline.Timeline
}

// Apply filters the frames of src and writes them to sink, as uint8 with the
// Meta of the source's. It calls sink on the caller's goroutine. The source may
// be a frame.Stream.
func Apply(ctx context.Context, src frame.Source, sink frame.Sink, o Options) (_ *Summary, err error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	info, scaled := src.Info(), &scaler{}
	if o.Scale != (Scale{}) {
		if src, err = scaled.view(src, o.Scale); err != nil {
			return nil, err
		}
	} else if info.Type != frame.Uint8 {
		return nil, fmt.Errorf("%s: its pixels are %s, and filters take 8 bits; say which values to spread over those with %w "+
			"(from 0 to 16384 keeps the top 8 of 14 bits)",
			info.Name, info.Type, option.Named("scale"))
	}
	stage, err := kernel.Start(src, kernel.Config{Chain: o.Chain.steps}, o.Compute)
	if err != nil {
		return nil, err
	}
	defer stage.Close()

	tally := survey.NewTally(info)
	line, err := offload.RunFrames(ctx, stage, src, o.Compute, cuda.Marked("filter: write", func(b frame.Batch) error {
		tally.Add(b.Meta)
		return sink.Write(b)
	}))
	if err != nil {
		return nil, err
	}
	losses := tally.Losses()
	return &Summary{Backend: stage.Backend(), Timeline: line, Warnings: losses.Warnings(info), Totals: Totals{
		Frames: line.Frames, Losses: losses.Totals(info), Clipped: scaled.clipped,
	}}, nil
}

// Chain is from 1 to 64 steps. As text it is "blur,sobel,threshold=96".
type Chain struct{ steps kernel.Chain }

// ParseChain reads a chain.
func ParseChain(text string) (Chain, error) {
	steps, err := kernel.Parse(text)
	return Chain{steps}, err
}

func (c Chain) String() string { return c.steps.String() }

// MarshalText is String.
func (c Chain) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText is ParseChain.
func (c *Chain) UnmarshalText(text []byte) (err error) {
	*c, err = ParseChain(string(text))
	return err
}
