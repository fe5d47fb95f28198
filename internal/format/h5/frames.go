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
