package format

import (
	"fmt"
	"os"
	"slices"

	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/series"
	"github.com/sluice-xray/sluice/internal/format/sls"
)

// ReadGain reads gains in ADU per keV. A .npy has the shape (rows, columns) or
// (3, rows, columns); any other file is PSI's gain file of one JUNGFRAU module.
// Values come as stored, so they may be NaN or 0, and negative in G1 and G2.
func ReadGain(path string) (energy.Constants, error) { return readGain(path, false) }

// GainOptions say how to read a run's gains.
type GainOptions struct {
	HG0 bool // the high gain of PSI's files takes the place of G0
}

// ReadGainFor reads the gains of a run: one file of the frames' shape, or one
// for each JUNGFRAU module in the run's order, which it places by the ROI and
// gap pixels of info.Geometry.
func ReadGainFor(info frame.Info, paths []string, o GainOptions) (energy.Constants, error) {
	if len(paths) == 0 {
		return energy.Constants{}, fmt.Errorf("no gain file is given for %s", info.Name)
	}
	first, err := readGain(paths[0], o.HG0)
	if err != nil {
		return first, err
	}
	// A .npy may be made for the ROI itself. PSI's file never is.
	if len(paths) == 1 && (first.Shape != sls.ModuleShape || first.Shape == info.Shape && formatOf(paths[0]).name == formatNpy) {
		return first, nil
	}
	modules, err := sls.ModulesOf(info)
	if err != nil {
		return energy.Constants{}, fmt.Errorf("cannot place the %v gains of %s: %w; give one .npy of the frames' shape", first.Shape, paths[0], err)
	}
	if len(paths) != modules.Count() {
		return energy.Constants{}, fmt.Errorf("the %v frames of %s need a gain file of %v for each module of the detector, in the run's order: %d, not %d",
			info.Shape, info.Name, sls.ModuleShape, modules.Count(), len(paths))
	}
	all := energy.Constants{Kind: energy.Gain, Name: paths[0], Shape: info.Shape}
	if len(paths) > 1 {
		all.Name = fmt.Sprintf("%s and %d more", paths[0], len(paths)-1)
	}
	for range first.Planes {
		all.Planes = append(all.Planes, modules.NewPlane())
	}
	for module, path := range paths {
		gain := first
		if module > 0 {
			if gain, err = readGain(path, o.HG0); err != nil {
				return gain, err
			}
		}
		if gain.Shape != sls.ModuleShape || len(gain.Planes) != len(all.Planes) {
			return energy.Constants{}, fmt.Errorf("%s has %s of %v, but each module's gain file needs %d of %v",
				path, words.Count(len(gain.Planes), "plane"), gain.Shape, len(all.Planes), sls.ModuleShape)
		}
		for stage, values := range gain.Planes {
			modules.Place(all.Planes[stage], module, values)
		}
	}
	return all, nil
}

func readGain(path string, highGain bool) (energy.Constants, error) {
	if formatOf(path).name != formatNpy {
		return readPSIGain(path, highGain)
	}
	switch kind, err := KindOf(path); {
	case err != nil:
		return energy.Constants{}, err
	case kind == Pedestal || kind == Histogram:
		return energy.Constants{}, fmt.Errorf("%s is a %s, not a gain map", path, kind)
	case highGain:
		return energy.Constants{}, fmt.Errorf("%s: %w applies only to PSI's gain files; in a .npy, make HG0 the first plane", path, option.Named("hg0"))
	}
	return readConstants(path, energy.Gain, "a gain map")
}

// readPSIGain reads headerless float64 planes: G0, G1, G2 and perhaps HG0.
func readPSIGain(path string, highGain bool) (energy.Constants, error) {
	stat, err := os.Stat(path)
	if err != nil {
		return energy.Constants{}, err
	}
	pixels := sls.ModuleShape.Pixels()
	planeBytes := int64(8 * pixels)
	planes := int(stat.Size() / planeBytes)
	switch format := formatOf(path).name; {
	case format != "" && format != formatDat:
		return energy.Constants{}, fmt.Errorf("%s: gains are read from a .npy or from PSI's headerless gain file, not from %s", path, format)
	case stat.Size()%planeBytes != 0 || planes < energy.Stages || planes > energy.Stages+1:
		return energy.Constants{}, fmt.Errorf("%s: %w: it has %s, but PSI's gain file is 3 or 4 float64 planes of %v (%d or %d bytes); any other gain map is a .npy",
			path, frame.ErrCorrupt, words.Count(stat.Size(), "byte"), sls.ModuleShape, 3*planeBytes, 4*planeBytes)
	case highGain && planes == energy.Stages:
		return energy.Constants{}, fmt.Errorf("%s has G0, G1 and G2, but no fourth plane for %w", path, option.Named("hg0"))
	}
	values := make([]float64, planes*pixels)
	if err := (series.File{Path: path}).Peek(unsafeslice.Bytes(values), 0); err != nil {
		return energy.Constants{}, err
	}
	stages := slices.Collect(slices.Chunk(values, pixels))
	if highGain {
		stages[0] = stages[energy.Stages]
	}
	return energy.Constants{Kind: energy.Gain, Name: path, Shape: sls.ModuleShape, Planes: stages[:energy.Stages]}, nil
}

// readConstants reads a .npy with one plane, or one for each gain stage.
func readConstants(path string, kind energy.Kind, what string) (energy.Constants, error) {
	a, err := npy.ReadArray(path)
	if err != nil {
		return energy.Constants{}, err
	}
	axes := len(a.Shape)
	if fits := axes == 2 || axes == 3 && (a.Shape[0] == 1 || a.Shape[0] == energy.Stages); !fits || len(a.Data) == 0 {
		return energy.Constants{}, fmt.Errorf("%s: its shape is %v, but %s is (rows, columns) or (3, rows, columns)", path, a.Shape, what)
	}
	shape := frame.Shape{Rows: a.Shape[axes-2], Cols: a.Shape[axes-1]}
	return energy.Constants{Kind: kind, Name: path, Shape: shape, Planes: slices.Collect(slices.Chunk(a.Float64s(), shape.Pixels()))}, nil
}
