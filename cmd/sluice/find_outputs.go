package main

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/kernel/health"
)

// findOutputs are all checked before the work starts.
type findOutputs struct {
	clusters *format.ClusterWriter // nil without -o
	imaging  *imaging              // nil unless photons are placed
	mask     *output.File
	timing   timing
}

// createOutputs needs its result discarded even if it fails.
func (f *findCommand) createOutputs(layout cluster.Layout, placing eta.Options, shapes []statedShape, inputs []string) (out findOutputs, err error) {
	policy := output.Policy{Force: f.Force, Inputs: inputs}
	if f.Output != "" {
		if out.clusters, err = format.CreateClusters(f.Output, layout, format.CreateOptions(policy)); err != nil {
			return out, err
		}
	}
	if f.Imaging.wanted(f.Image) {
		if out.imaging, err = f.Imaging.open(placing); err != nil {
			return out, err
		}
		if err := out.imaging.agreeOnShape(shapes...); err != nil {
			return out, err
		}
		if err := out.imaging.create(f.Image, policy); err != nil {
			return out, err
		}
	}
	if f.WriteMask != "" {
		if out.mask, err = policy.Create(f.WriteMask); err != nil {
			return out, err
		}
	}
	out.timing, err = f.Pipeline.startTiming(policy)
	return out, err
}

// Write makes the outputs the finder's sink.
func (out findOutputs) Write(b *cluster.Batch) error {
	if out.imaging != nil && out.imaging.imager != nil {
		if err := out.imaging.imager.Write(b); err != nil {
			return err
		}
	}
	if out.clusters == nil {
		return nil
	}
	return out.clusters.Write(b)
}

func (out findOutputs) discard() {
	if out.imaging != nil {
		out.imaging.discard()
	}
	if out.clusters != nil {
		_ = out.clusters.Close()
	}
	out.mask.Discard()
	out.timing.discard()
}

// commit finishes the files, and completes the report.
func (out findOutputs) commit(ctx context.Context, r *findReport, s *cluster.Summary) (err error) {
	if out.clusters != nil {
		if err := out.clusters.Commit(r.description()); err != nil {
			return err
		}
		r.Warnings = append(r.Warnings, out.clusters.Warnings()...)
	}
	if out.imaging != nil {
		if err := out.imaging.commit(ctx); err != nil {
			return err
		}
		r.Imaging, r.Warnings = &out.imaging.report, append(r.Warnings, out.imaging.report.warnings...)
	}
	if out.mask != nil {
		if err := writeMask(out.mask, s); err != nil {
			return err
		}
		r.MaskFile = out.mask.Path()
	}
	r.timingReport, err = out.timing.finish(s.Timeline)
	return err
}

// adviseMask adds to the warnings about bad pixels how to get a mask of them.
func adviseMask(warnings []error) {
	for i, warning := range warnings {
		if errors.As(warning, new(health.BadPixels)) {
			warnings[i] = fmt.Errorf("%w; %w saves a mask of bad pixels", warning, option.Named("write-mask"))
		}
	}
}

func writeMask(file *output.File, s *cluster.Summary) error {
	shape := s.Pedestal.Shape
	array := npy.Array{Shape: []int{shape.Rows, shape.Cols}, Type: frame.Uint8, Data: make([]byte, shape.Pixels())}
	for i, bad := range s.Health.Mask(shape).Bad {
		if bad || math.IsNaN(s.Pedestal.Mean[i]) {
			array.Data[i] = 1
		}
	}
	if err := npy.WriteArray(file, array); err != nil {
		return err
	}
	return output.Commit(file)
}
