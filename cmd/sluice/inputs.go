package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/pedestal"
)

// darkFlags say where a command's pedestal comes from.
type darkFlags struct {
	Dark  string `placeholder:"DARK" help:"Dark frames, from which the pedestal is measured."`
	Saved string `name:"pedestal" placeholder:"FILE" help:"A pedestal that sluice pedestal saved, in place of --dark."`
}

// frameInputs are the frames that a command reads.
type frameInputs struct {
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
	in.saved, in.files = from.Saved, slices.Concat(all.Info().Files, []string{from.Saved, sidecar.Path(from.Saved)})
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

// pedestal measures or loads the pedestal, and returns the warnings that it has
// printed. It is nil if neither flag was given.
func (in frameInputs) pedestal(ctx context.Context, c *console, f pedestalFlags, o compute.Options) (p *pedestal.Pedestal, warnings []string, err error) {
	switch {
	case in.darks != nil:
		p, measured, err := f.measure(ctx, c, in.darks, o)
		return p, append([]string{}, measured.Warnings...), err
	case in.saved != "":
		p, err = f.load(c, in.saved)
	}
	return p, []string{}, err
}

// openAll opens several files as one run.
func (f inputFlags) openAll(paths []string) (all frame.Source, err error) {
	var sources []frame.Source
	defer func() {
		for i := 0; err != nil && i < len(sources); i++ {
			_ = sources[i].Close()
		}
	}()
	var firstFiles []string
	for _, path := range paths {
		if kind, _ := format.KindOf(path); kind == format.Pedestal || kind == format.Histogram {
			return nil, fmt.Errorf("%s is a saved %s, not frames", path, kind)
		}
		src, err := f.open(path)
		if err != nil {
			return nil, err
		}
		sources, firstFiles = append(sources, src), append(firstFiles, slices.Concat(src.Info().Files, []string{path})[0])
	}
	if err := checkDistinctInputs(paths, firstFiles); err != nil {
		return nil, err
	}
	return frame.Concat(sources[0], sources[1:]...)
}

// checkDistinctInputs refuses two paths that lead to one first file. A shell
// pattern easily names a run twice: by its master and by a data file.
func checkDistinctInputs(paths, firstFiles []string) error {
	var seen []os.FileInfo
	for i, name := range firstFiles {
		file, err := os.Stat(name)
		if err != nil {
			return err
		}
		if earlier := slices.IndexFunc(seen, func(other os.FileInfo) bool { return os.SameFile(file, other) }); earlier >= 0 {
			return fmt.Errorf("%s and %s belong to one run, whose frames would be counted twice; give it once", paths[earlier], paths[i])
		}
		seen = append(seen, file)
	}
	return nil
}

// openDarks opens dark frames, and refuses those that cannot belong to the data.
func (f inputFlags) openDarks(path string, data frame.Info) (frame.Source, error) {
	if kind, _ := format.KindOf(path); kind == format.Pedestal {
		return nil, fmt.Errorf("%s is a saved pedestal, not dark frames; give it as --pedestal", path)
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
