package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/pedestal"
)

// flatField is what find's --flat names: clusters, frames, or nothing.
type flatField struct {
	statedShape
	clusters *format.ClusterReader
	frames   frame.Source
	files    []string
	warnings []error
	scratch  string // a folder
}

func (f *findCommand) openFlat() (*flatField, error) {
	flat := &flatField{statedShape: statedShape{by: f.Imaging.Flat}}
	if flat.by == "" {
		return flat, nil
	}
	kind, err := format.KindOf(flat.by)
	switch {
	case err != nil:
	case kind == format.Clusters:
		if flat.clusters, err = format.OpenClusters(flat.by, format.ClusterOptions{}); err == nil {
			info := flat.clusters.Info()
			flat.shape, flat.files, flat.warnings = info.Shape, info.Files, info.Warnings
		}
	default:
		if flat.frames, err = f.Input.open(flat.by); err == nil {
			flat.shape, flat.files = flat.frames.Info().Shape, flat.frames.Info().Files
		}
	}
	return flat, err
}

func (flat *flatField) close() {
	if flat.clusters != nil {
		_ = flat.clusters.Close()
	}
	if flat.frames != nil {
		_ = flat.frames.Close()
	}
	if flat.scratch != "" {
		_ = os.RemoveAll(flat.scratch)
	}
}

// source returns the flat field's clusters, or nil without one. They are read
// more than once, so those of frames wait in a hidden file beside an output.
func (flat *flatField) source(ctx context.Context, c *console, start *pedestal.Pedestal, o cluster.Options, beside string) (cluster.Source, error) {
	if flat.frames != nil {
		o.Compute.Progress = c.progress("flat field", flat.frames.Info().Frames)
		if err := flat.find(ctx, start, o, filepath.Dir(beside)); err != nil {
			return nil, fmt.Errorf("finding the photons of the flat field: %w", err)
		}
	}
	if flat.clusters == nil {
		return nil, nil
	}
	return namedSource{flat.clusters, flat.by}, nil
}

func (flat *flatField) find(ctx context.Context, start *pedestal.Pedestal, o cluster.Options, folder string) (err error) {
	if flat.scratch, err = os.MkdirTemp(folder, ".sluice-*.partial"); err != nil {
		return err
	}
	path := filepath.Join(flat.scratch, "flat.clust")
	out, err := format.CreateClusters(path, o.Output(flat.frames.Info()), format.CreateOptions{})
	if err != nil {
		return err
	}
	defer out.Close()
	summary, err := cluster.Find(ctx, flat.frames, start, out, o)
	if err != nil {
		return err
	}
	if err := out.Commit(format.Description{}); err != nil {
		return err
	}
	flat.warnings = summary.Warnings
	flat.clusters, err = format.OpenClusters(path, format.ClusterOptions{})
	// The open file outlives its name, so not even a kill leaves it behind.
	_ = os.RemoveAll(flat.scratch)
	return err
}

type namedSource struct {
	cluster.Source
	name string
}

func (s namedSource) Name() string { return s.name }
