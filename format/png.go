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
}

func createPNG(f *output.File, info frame.Info) (frameEncoder, error) {
	return &pngEncoder{file: f, info: info}, nil
}

func (e *pngEncoder) Write(b frame.Batch) error {
	var white float64
	if e.info.Type == frame.Uint32 {
		e.greys, white = appendGreys(e.greys, unsafeslice.As[uint32](b.Pixels))
	} else {
		e.greys, white = appendGreys(e.greys, unsafeslice.As[float32](b.Pixels))
	}
	e.white = append(e.white, white)
	return nil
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

func (e *pngEncoder) Finish() error {
	shape, out := e.info.Shape, bufio.NewWriter(e.file)
	picture := image.Gray{Pix: e.greys, Stride: shape.Cols, Rect: image.Rect(0, 0, shape.Cols, shape.Rows*len(e.white))}
	if err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(out, &picture); err != nil {
		return err
	}
	return out.Flush()
}
