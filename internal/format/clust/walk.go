package clust

import "encoding/binary"

const (
	headerBytes = 8
	// windowBytes is read at each header, so that a stretch of small frames
	// costs one system call.
	windowBytes = 1024
)

type frameHeader struct {
	number    uint32
	count     int64
	recordsAt int64
	whole     bool // the file holds all its records
}

// walk visits the headers that records of one size lead to, and returns the
// offset where the last whole frame ends.
func (c contents) walk(recordBytes int, visit func(frameHeader)) (int64, error) {
	var offset, windowAt, windowEnd int64
	window := make([]byte, windowBytes)
	for offset+headerBytes <= c.size {
		if offset+headerBytes > windowEnd {
			windowAt, windowEnd = offset, min(offset+windowBytes, c.size)
			if _, err := c.ReadAt(window[:windowEnd-windowAt], windowAt); err != nil {
				return 0, err
			}
		}
		raw := window[offset-windowAt:]
		h := frameHeader{
			number:    binary.LittleEndian.Uint32(raw),
			count:     int64(binary.LittleEndian.Uint32(raw[4:])),
			recordsAt: offset + headerBytes,
		}
		end := h.recordsAt + h.count*int64(recordBytes)
		h.whole = end <= c.size
		visit(h)
		if !h.whole {
			break
		}
		offset = end
	}
	return offset, nil
}
