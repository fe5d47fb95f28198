package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/internal/job/inputs"
	"github.com/sluice-xray/sluice/pedestal"
)

// darkFlags say where a command's pedestal comes from.
type darkFlags struct {
	Dark  string `placeholder:"DARK" help:"Dark frames, from which the pedestal is measured."`
	Saved string `name:"pedestal" placeholder:"FILE" help:"A pedestal that sluice pedestal saved, in place of --dark."`
}

// frameInputs are the frames that a command reads.
type frameInputs struct {
	all   frame.Source // of which data is the chosen frames
	data  frame.Source
	darks frame.Source // nil without --dark
	saved string
	files []string // which no output may replace
}

// openInputs opens the chosen frames of the data, and the darks. Defer close.
func (f inputFlags) openInputs(paths []string, chosen frameRange, from darkFlags) (in frameInputs, err error) {
	all, err := f.openAll(paths)
	if err != nil {
		return in, err
	}
	if in.data, err = chosen.of(all); err == nil && from.Dark != "" {
		in.darks, err = f.openDarks(from.Dark, all.Info())
	}
	if err != nil {
		_ = all.Close()
		return in, err
	}
	in.all, in.saved, in.files = all, from.Saved, slices.Concat(all.Info().Files, []string{from.Saved, sidecar.Path(from.Saved)})
	if in.darks != nil {
		in.files = append(in.files, in.darks.Info().Files...)
	}
	return in, nil
}

func (in frameInputs) close() {
	_ = in.data.Close()
	if in.darks != nil {
		_ = in.darks.Close()
	}
}

// filesAnd returns the inputs' files, and others that the command reads.
func (in frameInputs) filesAnd(others ...string) []string { return slices.Concat(in.files, others) }

// pedestal measures or loads the pedestal. It is nil if neither flag was given.
func (in frameInputs) pedestal(ctx context.Context, c *console, f pedestalFlags, o compute.Options) (p *pedestal.Pedestal, err error) {
	switch {
	case in.darks != nil:
		p, _, err = f.measure(ctx, c, in.darks, o)
	case in.saved != "":
		p, err = f.load(c, in.saved)
	}
	return p, err
}

// openAll opens several files as one run.
func (f inputFlags) openAll(paths []string) (frame.Source, error) {
	return inputs.Open(paths, f.options())
}

var checkDistinctInputs = inputs.CheckDistinct

// openDarks opens dark frames, and refuses those that cannot belong to the data.
func (f inputFlags) openDarks(path string, data frame.Info) (frame.Source, error) {
	if kind, _ := format.KindOf(path); kind == format.Pedestal {
		return nil, fmt.Errorf("%s is a saved pedestal, not dark frames; give it as %w", path, option.Named("pedestal"))
	}
	darks, err := f.open(path)
	if err != nil {
		return nil, err
	}
	if shape := darks.Info().Shape; shape != data.Shape {
		_ = darks.Close()
		return nil, fmt.Errorf("the darks in %s are %v, but the frames of %s are %v (rows x columns)", path, shape, data.Name, data.Shape)
	}
	return darks, nil
}
