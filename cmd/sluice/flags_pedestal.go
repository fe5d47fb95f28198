package main

import (
	"context"
	"fmt"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/job/inputs"
	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
	"github.com/sluice-xray/sluice/pedestal"
)

// pedestalFlags say how darks become a pedestal.
type pedestalFlags struct {
	Samples    *int   `placeholder:"N" help:"Darks that warm the pedestal up, and its memory from then on (default: 1000)."`
	Mask       string `placeholder:"FILE" help:"A .npy or TIFF of one frame, not 0 for each pixel to leave out."`
	CommonMode string `placeholder:"GROUP" help:"Subtract the median of each row, column, frame or ROWSxCOLS block."`
}

func (f pedestalFlags) check() error {
	if f.Samples != nil && (*f.Samples < pedestal.MinSamples || *f.Samples > pedestal.MaxSamples) {
		return usagef("%w must be from %d to %d, not %d", option.Named("samples"), pedestal.MinSamples, pedestal.MaxSamples, *f.Samples)
	}
	// The frames' shape is not known yet, so this checks the spelling alone.
	if _, err := commonmode.Group(f.CommonMode, frame.Shape{Rows: 1 << 14, Cols: 1 << 14}); err != nil {
		return usageError{err}
	}
	return nil
}

func (f pedestalFlags) readMask(c *console) (frame.Mask, error) {
	if f.Mask == "" {
		return frame.Mask{}, nil
	}
	mask, err := format.ReadMask(f.Mask)
	c.warn(inputs.MaskWarnings(mask)...)
	return mask, err
}

func (f pedestalFlags) measure(ctx context.Context, c *console, darks frame.Source, o compute.Options) (*pedestal.Pedestal, *pedestal.Summary, error) {
	mask, err := f.readMask(c)
	if err != nil {
		return nil, nil, err
	}
	options := pedestal.Options{CommonMode: f.CommonMode, Mask: mask, Compute: o}
	if f.Samples != nil {
		options.Samples = *f.Samples
	}
	options.Compute.Progress = c.progress("darks", darks.Info().Frames)
	p, summary, err := pedestal.Measure(ctx, darks, options)
	if err != nil {
		return nil, nil, err
	}
	c.warn(summary.Warnings...)
	return p, summary, nil
}

// load reads a saved pedestal, and applies those flags that still can apply.
func (f pedestalFlags) load(c *console, path string) (*pedestal.Pedestal, error) {
	p, err := format.ReadPedestal(path)
	if err != nil {
		return nil, err
	}
	if f.CommonMode != "" && f.CommonMode != p.CommonMode {
		return nil, fmt.Errorf("%s was not measured with %w, which applies to the darks too; measure it again with that flag",
			path, option.With("common-mode", f.CommonMode))
	}
	if f.Samples != nil {
		p.Samples = *f.Samples
	}
	mask, err := f.readMask(c)
	if err != nil {
		return nil, err
	}
	return p, p.Exclude(mask)
}
