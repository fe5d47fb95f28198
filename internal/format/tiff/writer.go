package tiff

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
)

// pixelsAt is where the pixels start. The header, the first directory and the
// description fit before it, and the other directories follow the pixels, so
// that the stack is one block that a reader can map.
const pixelsAt = 512

// writtenTags is the number of tags on a page; the first also has a description.
const writtenTags = 10

// Writer writes an uncompressed, little-endian stack.
type Writer struct {
	// OneImage leaves the axis of frames out of the description of a single frame.
	OneImage bool

	flavour
	w       io.WriterAt
	info    frame.Info
	written int
}

// NewWriter starts a stack of that many frames, whose shape the caller has
// checked. It is a BigTIFF if it would otherwise pass 4 GiB.
func NewWriter(w io.WriterAt, shape frame.Shape, t frame.Type, frames int) (*Writer, error) {
	switch {
	case sampleFormats[t] == 0:
		return nil, fmt.Errorf("a TIFF file cannot hold pixels of type %q", t)
	case frames < 1:
		return nil, errors.New("a TIFF file must hold at least one frame, and there are none")
	case frames > maxPages:
		return nil, fmt.Errorf("%d frames are past the limit of %d for a TIFF file; use .npy or HDF5", frames, maxPages)
	}
	writer := &Writer{flavour: classic, w: w, info: frame.Info{Shape: shape, Type: t, Frames: frames}}
	if writer.directoryAt(frames) > math.MaxUint32 {
		writer.flavour = big
	}
	return writer, nil
}

func (w *Writer) frameAt(i int) int64 { return pixelsAt + int64(i)*int64(w.info.FrameBytes()) }

// directoryAt returns the offset of the directory of a page after the first, which must be even.
func (w *Writer) directoryAt(i int) int64 {
	return (w.frameAt(w.info.Frames)+1)&^1 + int64(i-1)*int64(w.directorySize(writtenTags))
}

// Write adds the batch's frames.
func (w *Writer) Write(b frame.Batch) error {
	if len(b.Pixels) != b.Len()*w.info.FrameBytes() || b.Len() > w.info.Frames-w.written {
		return fmt.Errorf("%d frames in %d bytes do not fit after frame %d of a TIFF stack of %d frames of %v %s",
			b.Len(), len(b.Pixels), w.written, w.info.Frames, w.info.Shape, w.info.Type)
	}
	if _, err := w.w.WriteAt(b.Pixels, w.frameAt(w.written)); err != nil {
		return err
	}
	w.written += b.Len()
	return nil
}

// Finish writes the directories and the header. Until then the file is no TIFF.
func (w *Writer) Finish() error {
	if w.written != w.info.Frames {
		return fmt.Errorf("the TIFF stack has %d of its %s", w.written, words.Count(w.info.Frames, "frame"))
	}
	out := bufio.NewWriterSize(io.NewOffsetWriter(w.w, w.directoryAt(1)), 1<<16)
	for i := 1; i < w.info.Frames; i++ {
		if _, err := out.Write(w.appendDirectory(out.AvailableBuffer(), i, "")); err != nil {
			return err
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}

	start := []byte{'I', 'I', classicMagic, 0}
	if w.flavour == big {
		start = []byte{'I', 'I', bigMagic, 0, 8, 0, 0, 0}
	}
	// With this description tifffile keeps axes of length 1.
	description := fmt.Sprintf(`{"shape": [%d, %d, %d]}`+"\x00", w.info.Frames, w.info.Shape.Rows, w.info.Shape.Cols)
	if w.OneImage {
		description = fmt.Sprintf(`{"shape": [%d, %d]}`+"\x00", w.info.Shape.Rows, w.info.Shape.Cols)
	}
	start = w.appendDirectory(appendUint(start, int64(w.header), w.word), 0, description)
	start = append(start, description...)
	_, err := w.w.WriteAt(append(start, make([]byte, pixelsAt-len(start))...), 0)
	return err
}

// appendDirectory appends the directory of page i. A description must follow it directly.
func (w *Writer) appendDirectory(dst []byte, i int, description string) []byte {
	tags, offsetType := writtenTags, int64(typeLong)
	if description != "" {
		tags++
	}
	if w.flavour == big {
		offsetType = typeLong8
	}
	dst = appendUint(dst, int64(tags), w.count)
	add := func(tag, kind, count, value int64) {
		dst = appendUint(appendUint(dst, tag, 2), kind, 2)
		dst = appendUint(appendUint(dst, count, w.word), value, w.word)
	}
	add(tagWidth, typeLong, 1, int64(w.info.Shape.Cols))
	add(tagLength, typeLong, 1, int64(w.info.Shape.Rows))
	add(tagBits, typeShort, 1, int64(8*w.info.Type.Size()))
	add(tagCompression, typeShort, 1, uncompressed)
	add(tagPhotometric, typeShort, 1, 1) // 0 is black
	if description != "" {
		add(tagDescription, typeASCII, int64(len(description)), int64(w.header+w.directorySize(tags)))
	}
	add(tagStripOffsets, offsetType, 1, w.frameAt(i))
	add(tagSamples, typeShort, 1, 1)
	add(tagRowsPerStrip, typeLong, 1, int64(w.info.Shape.Rows))
	add(tagStripBytes, typeLong, 1, int64(w.info.FrameBytes()))
	add(tagSampleFormat, typeShort, 1, int64(sampleFormats[w.info.Type]))
	if i == w.info.Frames-1 {
		return appendUint(dst, 0, w.word)
	}
	return appendUint(dst, w.directoryAt(i+1), w.word)
}

func appendUint(dst []byte, value int64, size int) []byte {
	var wide [8]byte
	binary.LittleEndian.PutUint64(wide[:], uint64(value))
	return append(dst, wide[:size]...)
}
