package format

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/h5"
	"github.com/sluice-xray/sluice/internal/format/hdf5/compose"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

type imageSidecar struct {
	sidecar.Header
	ImageGroups
	White    []float64 `json:"white,omitempty"` // the value of each image that a PNG shows as 255
	Settings any       `json:"settings,omitempty"`
	Summary  any       `json:"summary,omitempty"`
}

// ImageGroups describes the first axis of images that were made for groups of frames. It is zero for others.
type ImageGroups struct {
	group.List
	// These count the photons in each energy window: those of each group, and those of the frames in none.
	GroupPhotons     [][]int64 `json:"group_photons,omitzero"`
	UngroupedPhotons []int64   `json:"ungrouped_photons,omitzero"`
}

// ImageWriter writes one image, or several of one shape. A .npy of one image has
// two axes, and a PNG shows them one below the other.
type ImageWriter struct {
	files
	encoder frameEncoder
	info    frame.Info
	written int
	groups  ImageGroups
}

// CreateImages starts a .npy, TIFF, HDF5 or PNG file for count images of float32
// or uint32. A .npy of one float32 image also serves as a gain map. Defer Close.
func CreateImages(path string, shape frame.Shape, t frame.Type, count int, o CreateOptions) (*ImageWriter, error) {
	w, err := CreateGroupImages(path, shape, t, count, o)
	if err != nil {
		return nil, err
	}
	if w.encoder, err = formatOf(path).createImages(w.main, w.info); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// CreateGroupImages is CreateImages for so many images of each group of frames. A stream shows
// its groups only as they come, so they are given later, to SetGroups.
func CreateGroupImages(path string, shape frame.Shape, t frame.Type, count int, o CreateOptions) (*ImageWriter, error) {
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
	info := frame.Info{Shape: shape, Type: t, Frames: count, Details: map[string]any{h5.UnitDetail: "counts"}}
	f, err := createFiles(path, true, o)
	if err != nil {
		return nil, err
	}
	return &ImageWriter{files: f, info: info}, nil
}

// SetGroups is for a writer from CreateGroupImages, before its first Write. The images then follow group by group. In
// .npy and HDF5 the groups are the first axis. A TIFF has a page for each image, and a PNG shows all groups on one scale.
func (w *ImageWriter) SetGroups(g ImageGroups) (err error) {
	if w.encoder != nil {
		return fmt.Errorf("cannot write %s: it was started without these groups", w.main.Path())
	}
	if err := g.CheckGroups(); err != nil {
		return fmt.Errorf("cannot write %s: %w", w.main.Path(), err)
	}
	each, dims := w.info.Frames, []int{len(g.Groups), w.info.Frames, w.info.Shape.Rows, w.info.Shape.Cols}
	if w.groups, w.info.Frames = g, each*len(g.Groups); each == 1 {
		dims = slices.Delete(dims, 1, 2)
	}
	switch format := formatOf(w.main.Path()); format.name {
	case formatNpy:
		w.encoder = arrayEncoder{w.main, func() error { return nil }}
		_, err = w.main.Write(npy.Header(w.info.Type, dims))
	case formatHDF5:
		w.encoder = arrayEncoder{w.main, func() error { return h5.FinishGroupImages(w.main, w.info, dims, g.List) }}
		err = compose.Start(w.main)
	default:
		w.encoder, err = format.createImages(w.main, w.info)
		if picture, ok := w.encoder.(*pngEncoder); ok {
			picture.windows = make([][]byte, each)
		}
	}
	return err
}

// arrayEncoder writes values that follow each other with nothing between them.
type arrayEncoder struct {
	file   *output.File
	finish func() error
}

func (e arrayEncoder) Write(b frame.Batch) error {
	_, err := e.file.Write(b.Pixels)
	return err
}

func (e arrayEncoder) Finish(*frameMeta) error { return e.finish() }

// Write appends an image in row-major order. frame.Bytes gives its values as bytes.
func (w *ImageWriter) Write(values []byte) error {
	if w.encoder == nil {
		return fmt.Errorf("cannot write %s: its groups are not set", w.main.Path())
	}
	if len(values) != w.info.FrameBytes() {
		return fmt.Errorf("cannot write %s: %s %s not an image of %v %s",
			w.main.Path(), words.Count(len(values), "byte"), words.Pick(len(values), "is", "are"), w.info.Shape, w.info.Type)
	}
	err := w.encoder.Write(frame.Batch{Pixels: values, Meta: []frame.Meta{{Number: uint64(w.written)}}})
	if err == nil {
		w.written++
	}
	return err
}

// Commit completes the file and gives it its name. Settings and summary are any
// values that marshal to JSON, or nil. If the settings have a "zoom", the axes of an
// HDF5 file have that many bins for each pixel.
func (w *ImageWriter) Commit(settings, summary any) error {
	if w.written != w.info.Frames {
		return fmt.Errorf("cannot write %s: it has %d of its %s", w.main.Path(), w.written, words.Count(w.info.Frames, "image"))
	}
	w.info.Details[h5.ZoomDetail] = zoomIn(settings) // The encoder shares the map.
	if err := w.encoder.Finish(&frameMeta{Frames: w.written, Runs: []frameRun{{Frames: w.written}}}); err != nil {
		return err
	}
	s := imageSidecar{Header: sidecar.HeaderOf("image"), ImageGroups: w.groups, Settings: settings, Summary: summary}
	if picture, ok := w.encoder.(*pngEncoder); ok {
		s.White = picture.white
	}
	return w.commit(s)
}

func zoomIn(settings any) float64 {
	var s struct {
		Zoom float64 `json:"zoom"`
	}
	text, _ := json.Marshal(settings)
	_ = json.Unmarshal(text, &s) // Settings of another form have none.
	return max(1, s.Zoom)
}
