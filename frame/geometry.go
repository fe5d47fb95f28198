package frame

import "image"

// Geometry says which pixels of a detector its frames show. It is zero for a
// source that does not say.
type Geometry struct {
	Ports Shape // how many the detector has, down and across; a module has one or more
	Port  Shape // the pixels of each
	// ROI is the part of the Whole that the frames hold, or zero for all of it.
	ROI       image.Rectangle
	GapPixels bool   // the gaps between chips and modules have been inserted
	PixelMap  string // the name of the map that has reordered the pixels, if any
}

// Whole returns the shape of the whole detector, without gaps.
func (g Geometry) Whole() Shape { return Shape{g.Ports.Rows * g.Port.Rows, g.Ports.Cols * g.Port.Cols} }
