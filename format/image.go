package format

import (
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

type imageSidecar struct {
	sidecar.Header
	White    []float64 `json:"white,omitempty"` // the value of each image that a PNG shows as 255
	Settings any       `json:"settings,omitempty"`
	Summary  any       `json:"summary,omitempty"`
}

// ImageWriter writes one image, or several of one shape. A .npy of one image has
// two axes, and a PNG shows them one below the other.
type ImageWriter struct {
	files
	encoder frameEncoder
	info    frame.Info
	written int
}

// CreateImages starts a .npy, TIFF, HDF5 or PNG file for count images of float32
// or uint32. A .npy of one float32 image also serves as a gain map. Defer Close.
func CreateImages(path string, shape frame.Shape, t frame.Type, count int, o CreateOptions) (*ImageWriter, error) {
	format, err := outputFormat(path, "an image", func(f fileFormat) bool { return f.createImages != nil })
	if err != nil {
		return nil, err
	}
	switch err := shape.Check(); {
	case t != frame.Float32 && t != frame.Uint32 || count < 1:
		return nil, fmt.Errorf("cannot write %s: it takes one or more images of float32 or uint32, not %d of %s", path, count, t)
	case err != nil && (format.name != formatNpy || min(shape.Rows, shape.Cols) < 1):
		return nil, fmt.Errorf("cannot write %s: %w; only a .npy holds a larger image", path, err)
	}
	f, err := createFiles(path, true, o)
	if err != nil {
		return nil, err
	}
	w := &ImageWriter{files: f, info: frame.Info{Shape: shape, Type: t, Frames: count}}
	w.encoder, err = encode(&w.files, format.createImages, w.info)
	if err != nil {
		return nil, err
	}
	return w, nil
}

// Write appends an image in row-major order. frame.Bytes gives its values as bytes.
func (w *ImageWriter) Write(values []byte) error {
	if len(values) != w.info.FrameBytes() {
		return fmt.Errorf("cannot write %s: %s %s not an image of %v %s",
			w.main.Path(), words.Count(len(values), "byte"), words.Pick(len(values), "is", "are"), w.info.Shape, w.info.Type)
	}
	err := w.encoder.Write(frame.Batch{Pixels: values, Meta: []frame.Meta{{Number: uint64(w.written)}}})
	if err == nil {
		w.written++
	}
	return w.rename(err)
}

// Commit completes the file and gives it its name. Settings and summary are any
// values that marshal to JSON, or nil.
func (w *ImageWriter) Commit(settings, summary any) error {
	if w.written != w.info.Frames {
		return fmt.Errorf("cannot write %s: it has %d of its %s", w.main.Path(), w.written, words.Count(w.info.Frames, "image"))
	}
	if err := w.encoder.Finish(); err != nil {
		return w.rename(err)
	}
	s := imageSidecar{Header: sidecar.HeaderOf("image"), Settings: settings, Summary: summary}
	if picture, ok := w.encoder.(*pngEncoder); ok {
		s.White = picture.white
	}
	return w.commit(s)
}
