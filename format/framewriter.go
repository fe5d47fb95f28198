package format

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/output"
)

// frameEncoder writes one format.
type frameEncoder interface {
	Write(frame.Batch) error
	Finish() error
}

// FrameWriter writes a stack of frames with their numbers and lost packets.
type FrameWriter struct {
	files
	encoder frameEncoder
	info    frame.Info
	meta    frameMeta
	err     error // a failed Write leaves a file that must not be committed
}

// CreateFrames starts a .npy, HDF5, TIFF or Y4M file for frames of the shape,
// type and detector in info. A TIFF also needs their number. Defer Close.
func CreateFrames(path string, info frame.Info, o CreateOptions) (*FrameWriter, error) {
	if err := info.Shape.Check(); err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", path, err)
	}
	if info.Type.Size() == 0 {
		return nil, fmt.Errorf("cannot write %s: %q is not a type of pixel", path, info.Type)
	}
	format, err := outputFormat(path, "a file of frames", func(f fileFormat) bool { return f.createFrames != nil })
	if err != nil {
		return nil, err
	}
	if format.counted && info.Frames == frame.Endless {
		return nil, fmt.Errorf("cannot write %s: a %s needs the number of frames first, and %s cannot tell it; use %s", path, strings.ToUpper(format.name),
			info.Name, output.Choice(extensionsOf(func(f fileFormat) bool { return f.createFrames != nil && !f.counted })))
	}
	f, encoder, err := startEncoder(path, format.sidecar, o, format.createFrames, info)
	if err != nil {
		return nil, err
	}
	return &FrameWriter{files: f, encoder: encoder, info: info, meta: newFrameMeta(info)}, nil
}

// Write appends the frames of a batch.
func (w *FrameWriter) Write(b frame.Batch) error {
	switch {
	case w.err != nil:
	case len(b.Pixels) != b.Len()*w.info.FrameBytes():
		w.err = fmt.Errorf("cannot write %s: %s %s not %s of %v %s",
			w.main.Path(), words.Count(len(b.Pixels), "byte"), words.Pick(len(b.Pixels), "is", "are"), words.Count(b.Len(), "frame"), w.info.Shape, w.info.Type)
	case b.Len() > 0:
		if w.sidecar != nil {
			w.meta.add(b)
		}
		w.err = w.rename(w.encoder.Write(b))
	}
	return w.err
}

// Commit completes the file and gives it its name.
func (w *FrameWriter) Commit() error {
	if w.err != nil {
		return w.err
	}
	w.err = fmt.Errorf("cannot write %s: it is closed", w.main.Path())
	if err := w.encoder.Finish(); err != nil {
		return w.rename(err)
	}
	if w.sidecar == nil {
		return w.commit(nil)
	}
	// Not indented: a lossy run has an entry for every loss.
	if err := json.NewEncoder(w.sidecar).Encode(w.meta); err != nil {
		return err
	}
	return output.Commit(w.sidecar, w.main)
}
