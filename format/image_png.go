package format

import (
	"bufio"
	"image"
	"image/png"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/output"
)

type pngEncoder struct {
	file  *output.File
	info  frame.Info
	greys []uint8
	white []float64
	// windows holds the images of all groups for each energy window, until their one scale is known. It is nil without groups.
	windows [][]byte
}

func createPNG(f *output.File, info frame.Info) (frameEncoder, error) {
	return &pngEncoder{file: f, info: info}, nil
}

func (e *pngEncoder) Write(b frame.Batch) error {
	if e.windows == nil {
		e.greys = e.appendGreys(e.greys, b.Pixels)
		return nil
	}
	window := &e.windows[int(b.Meta[0].Number)%len(e.windows)]
	if *window == nil {
		*window = make([]byte, 0, len(b.Pixels)*e.info.Frames/len(e.windows))
	}
	*window = append(*window, b.Pixels...)
	return nil
}

// appendGreys also notes their white.
func (e *pngEncoder) appendGreys(greys []uint8, values []byte) []uint8 {
	var white float64
	if e.info.Type == frame.Uint32 {
		greys, white = appendGreys(greys, unsafeslice.As[uint32](values))
	} else {
		greys, white = appendGreys(greys, unsafeslice.As[float32](values))
	}
	e.white = append(e.white, white)
	return greys
}

// drawGroups gives each window its scale, and lays the images out group by group.
func (e *pngEncoder) drawGroups() {
	bins, windows := e.info.Shape.Pixels(), len(e.windows)
	e.greys = make([]uint8, e.info.Frames*bins)
	var greys []uint8
	for window, values := range e.windows {
		greys = e.appendGreys(greys[:0], values)
		for g := range e.info.Frames / windows {
			copy(e.greys[(g*windows+window)*bins:][:bins], greys[g*bins:])
		}
	}
	e.white = slices.Repeat(e.white, e.info.Frames/windows)
}

// appendGreys spans 0 to the 99.9th percentile of the lit bins, so that a hot
// pixel does not darken the rest. NaN is black.
func appendGreys[T uint32 | float32](greys []uint8, values []T) (_ []uint8, white float64) {
	// An odd stride visits every place within a pixel at the usual zooms.
	var lit []T
	for i := 0; i < len(values); i += len(values)>>18 | 1 {
		if values[i] > 0 && float64(values[i]) <= math.MaxFloat32 {
			lit = append(lit, values[i])
		}
	}
	slices.Sort(lit)
	white = 1
	if len(lit) > 0 {
		white = float64(lit[(len(lit)-1)*999/1000])
	}
	greys = slices.Grow(greys, len(values))
	for _, value := range values {
		grey := 0.0
		if value > 0 {
			grey = min(255*float64(value)/white+0.5, 255)
		}
		greys = append(greys, uint8(grey))
	}
	return greys, white
}

func (e *pngEncoder) Finish(*frameMeta) error {
	if e.windows != nil {
		e.drawGroups()
	}
	shape, out := e.info.Shape, bufio.NewWriter(e.file)
	picture := image.Gray{Pix: e.greys, Stride: shape.Cols, Rect: image.Rect(0, 0, shape.Cols, shape.Rows*len(e.white))}
	if err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(out, &picture); err != nil {
		return err
	}
	return out.Flush()
}
