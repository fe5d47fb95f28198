package main

import (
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
	Join      string         `enum:"number,position" default:"number" help:"What matches the frames of a detector's ports."`
	PixelMap  string         `placeholder:"NAME|FILE" help:"Reorder samples: moench03, moench04, moench05, moench05-1g, moench05-old, none, or a .npy of indices."`
	GapPixels bool           `help:"Insert the gaps between chips, as absent pixels."`
	ROIIndex  int            `name:"roi-index" placeholder:"N" help:"Which of a run's several ROIs to read, from 1."`
}

func (f inputFlags) open(path string) (frame.Source, error) {
	return format.OpenFrames(path, f.options())
}

func (f inputFlags) options() format.FrameOptions {
	return format.FrameOptions{
		Shape: frame.Shape(f.Shape), Type: f.Dtype, Dataset: f.Dataset, ByPosition: f.Join == "position",
		PixelMap: f.PixelMap, GapPixels: f.GapPixels, ROIIndex: f.ROIIndex, Detector: f.Detector,
	}
}
