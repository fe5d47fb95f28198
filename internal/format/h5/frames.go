package h5

import (
	"fmt"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/hdf5"
)

// The layout of a file of frames.
const (
	framesDataset     = "/entry/data/data"
	numbersDataset    = "/entry/data/frame_number"
	packetsDataset    = "/entry/data/lost_packets"
	spansDataset      = "/entry/data/lost_spans"
	spanRowsDataset   = "/entry/data/lost_span_rows"
	detectorAttribute = "detector"
)

// FrameWriter writes a stack of frames as a NeXus file.
type FrameWriter struct {
	file                                      *hdf5.Writer
	frameBytes                                int
	pixels, numbers, packets, spans, spanRows *hdf5.Array
	spansWritten                              int
}

// CreateFrames starts a file for frames of info's shape, type and detector.
func CreateFrames(path string, info frame.Info) (*FrameWriter, error) {
	if err := info.Shape.Check(); err != nil {
		return nil, err
	}
	file, err := create(path, framesFormat)
	if err != nil {
		return nil, err
	}
	file.Attribute("/", "default", "entry")
	file.Attribute("/", detectorAttribute, string(info.Detector))
	file.Group("/entry")
	file.Attribute("/entry", "NX_class", "NXentry")
	file.Attribute("/entry", "default", "data")
	file.Group("/entry/data")
	file.Attribute("/entry/data", "NX_class", "NXdata")
	file.Attribute("/entry/data", "signal", "data")
	w := &FrameWriter{
		file:       file,
		frameBytes: info.FrameBytes(),
		pixels:     file.Array(framesDataset, info.Type, valueChunkBytes, info.Shape.Rows, info.Shape.Cols),
		numbers:    file.Array(numbersDataset, frame.Uint64, tableChunkBytes),
		packets:    file.Array(packetsDataset, frame.Uint32, tableChunkBytes),
		spans:      file.Array(spansDataset, frame.Uint32, tableChunkBytes, 2),
		spanRows:   file.Array(spanRowsDataset, frame.Uint64, tableChunkBytes, 2),
	}
	if err := file.Err(); err != nil {
		file.Close()
		return nil, err
	}
	return w, nil
}

// Write appends the frames of a batch.
func (w *FrameWriter) Write(batch frame.Batch) error {
	if len(batch.Pixels) != batch.Len()*w.frameBytes {
		return fmt.Errorf("h5: %s %s not %s of %d",
			words.Count(len(batch.Pixels), "byte"), words.Pick(len(batch.Pixels), "is", "are"), words.Count(batch.Len(), "frame"), w.frameBytes)
	}
	// Going frame by frame makes the file's bytes independent of the batch size.
	for i, meta := range batch.Meta {
		w.pixels.AppendLarge(batch.Frame(i))
		appendAll(w.numbers, meta.Number)
		appendAll(w.packets, uint32(meta.LostPackets))
		appendAll(w.spanRows, uint64(w.spansWritten), uint64(w.spansWritten+len(meta.Lost)))
		for _, span := range meta.Lost {
			appendAll(w.spans, uint32(span.Start), uint32(span.End))
		}
		w.spansWritten += len(meta.Lost)
	}
	return w.file.Err()
}

// Finish completes and closes the file.
func (w *FrameWriter) Finish() error { return w.file.Finish() }

// Close abandons the file, unless Finish has been called. It may be called again.
func (w *FrameWriter) Close() { w.file.Close() }

// storedMeta reads back the frame.Meta that a FrameWriter wrote.
type storedMeta struct {
	file                              *hdf5.File
	pixels                            int
	numbers, packets, spans, spanRows *hdf5.Dataset

	mu                sync.Mutex
	column, spanCells []uint64
}

// openStoredMeta also restores info.Detector.
func openStoredMeta(info *frame.Info) (_ *storedMeta, err error) {
	file, err := hdf5.Open(info.Name)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			file.Close()
		}
	}()
	m := &storedMeta{file: file, pixels: info.Shape.Pixels()}
	if m.numbers, err = openColumn(file, numbersDataset, info.Frames); err != nil {
		return nil, err
	}
	if m.packets, err = openColumn(file, packetsDataset, info.Frames); err != nil {
		return nil, err
	}
	if m.spanRows, err = openColumn(file, spanRowsDataset, info.Frames, 2); err != nil {
		return nil, err
	}
	if m.spans, err = openColumn(file, spansDataset, -1, 2); err != nil {
		return nil, err
	}
	if err = requireWritten(file, m.numbers, m.packets, m.spanRows, m.spans); err != nil {
		return nil, err
	}
	detector, err := textAttribute(file, "/", detectorAttribute)
	info.Detector = frame.Detector(detector)
	return m, err
}

func (m *storedMeta) read(first int, into []frame.Meta) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	path := m.file.Path()
	if m.column, err = readColumn(path, m.numbers, first, len(into), m.column); err != nil {
		return err
	}
	for i, number := range m.column {
		into[i].Reset(number)
	}
	if m.column, err = readColumn(path, m.packets, first, len(into), m.column); err != nil {
		return err
	}
	for i, lost := range m.column {
		into[i].LostPackets = int(uint32(lost))
	}
	if m.column, err = readColumn(path, m.spanRows, first, 2*len(into), m.column); err != nil {
		return err
	}
	for i := range into {
		from, to := m.column[2*i], m.column[2*i+1]
		if from > to || to > uint64(m.spans.Dims[0]) || to-from > uint64(m.pixels) {
			return corrupt(path, "frame %d has the rows %d:%d of %s, which has %d", first+i, from, to, spansDataset, m.spans.Dims[0])
		}
		if m.spanCells, err = readColumn(path, m.spans, int(from), 2*int(to-from), m.spanCells); err != nil {
			return err
		}
		for cells := m.spanCells; len(cells) > 0; cells = cells[2:] {
			if cells[0] > cells[1] || cells[1] > uint64(m.pixels) {
				return corrupt(path, "frame %d has lost the pixels %d:%d of its %d", first+i, cells[0], cells[1], m.pixels)
			}
			into[i].Lost = append(into[i].Lost, frame.Span{Start: int(cells[0]), End: int(cells[1])})
		}
	}
	return nil
}
