package h5

import (
	"sync"

	"github.com/sluice-xray/sluice/frame"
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
	*hdf5.Writer
	pixels, numbers, packets, spans, spanRows *hdf5.Array
	spansWritten                              int
}

// CreateFrames starts a file for frames of info's shape, type and detector,
// which the caller has checked.
func CreateFrames(path string, info frame.Info) (*FrameWriter, error) {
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
		Writer:   file,
		pixels:   file.Array(framesDataset, info.Type, valueChunkBytes, info.Shape.Rows, info.Shape.Cols),
		numbers:  file.Array(numbersDataset, frame.Uint64, tableChunkBytes),
		packets:  file.Array(packetsDataset, frame.Uint32, tableChunkBytes),
		spans:    file.Array(spansDataset, frame.Uint32, tableChunkBytes, 2),
		spanRows: file.Array(spanRowsDataset, frame.Uint64, tableChunkBytes, 2),
	}
	if err := file.Err(); err != nil {
		file.Close()
		return nil, err
	}
	return w, nil
}

// Write appends the frames of a batch, which must fit the file.
func (w *FrameWriter) Write(batch frame.Batch) error {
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
	return w.Err()
}

// storedMeta reads back the frame.Meta that a FrameWriter wrote.
type storedMeta struct {
	file                              *hdf5.File
	pixels                            int
	numbers, packets, spans, spanRows *column
	mu                                sync.Mutex // guards their cells
}

// openStoredMeta also restores info.Detector.
func openStoredMeta(info *frame.Info) (*storedMeta, error) {
	file, err := hdf5.Open(info.Name)
	if err != nil {
		return nil, err
	}
	c := columns{file: file}
	m := &storedMeta{
		file:     file,
		pixels:   info.Shape.Pixels(),
		numbers:  c.open(numbersDataset, info.Frames),
		packets:  c.open(packetsDataset, info.Frames),
		spanRows: c.open(spanRowsDataset, info.Frames, 2),
		spans:    c.open(spansDataset, -1, 2),
	}
	var detector string
	err = c.checkWritten()
	if err == nil {
		detector, err = textAttribute(file, "/", detectorAttribute)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	info.Detector = frame.Detector(detector)
	return m, nil
}

func (m *storedMeta) read(first int, into []frame.Meta) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	path := m.file.Path()
	if err := loadAll(first, len(into), m.numbers, m.packets); err != nil {
		return err
	}
	if err := m.spanRows.load(first, 2*len(into)); err != nil {
		return err
	}
	for i := range into {
		into[i].Reset(m.numbers.cells[i])
		into[i].LostPackets = int(uint32(m.packets.cells[i]))
		from, to := m.spanRows.cells[2*i], m.spanRows.cells[2*i+1]
		if from > to || to > uint64(m.spans.Dims[0]) || to-from > uint64(m.pixels) {
			return corrupt(path, "frame %d has the rows %d:%d of %s, which has %d", first+i, from, to, spansDataset, m.spans.Dims[0])
		}
		if err := m.spans.load(int(from), 2*int(to-from)); err != nil {
			return err
		}
		for cells := m.spans.cells; len(cells) > 0; cells = cells[2:] {
			if cells[0] > cells[1] || cells[1] > uint64(m.pixels) {
				return corrupt(path, "frame %d has lost the pixels %d:%d of its %d", first+i, cells[0], cells[1], m.pixels)
			}
			into[i].Lost = append(into[i].Lost, frame.Span{Start: int(cells[0]), End: int(cells[1])})
		}
	}
	return nil
}
