package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
)

// inputFlags say how to read files of frames. Embed them with
// `embed:"" group:"Reading frames"`.
type inputFlags struct {
	Detector  frame.Detector `enum:",moench,jungfrau" default:"" placeholder:"NAME" help:"What wrote a file that does not say: moench or jungfrau. JUNGFRAU values carry gain bits."`
	Dataset   string         `placeholder:"PATH" help:"The dataset in an HDF5 file."`
	Shape     shapeValue     `placeholder:"ROWSxCOLS" help:"The shape of headerless frames."`
	Dtype     frame.Type     `placeholder:"TYPE" help:"The type of the values in a file that does not say, such as uint16."`
	Join      string         `enum:"number,position" default:"number" help:"Join a detector's ports by frame number or by position."`
	PixelMap  string         `placeholder:"NAME|FILE" help:"Reorder samples: moench03, moench04, moench05, moench05-1g, moench05-old, none, or a .npy of indices."`
	GapPixels bool           `help:"Insert the gaps between chips, as absent pixels."`
	ROIIndex  int            `name:"roi-index" placeholder:"N" help:"Which of a run's several ROIs to read, from 1."`
}

func (f inputFlags) open(path string) (frame.Source, error) {
	return format.OpenFrames(path, format.OpenOptions{
		Shape: frame.Shape(f.Shape), Type: f.Dtype, Dataset: f.Dataset, ByPosition: f.Join == "position",
		PixelMap: f.PixelMap, GapPixels: f.GapPixels, ROIIndex: f.ROIIndex, Detector: f.Detector,
	})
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
