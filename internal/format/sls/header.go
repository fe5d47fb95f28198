package sls

import (
	"encoding/binary"
	"math/bits"
)

// Offsets in a record's header.
const (
	atPackets  = 12
	atRow      = 34
	atColumn   = 36
	atDetector = 46
	atVersion  = 47
	atMask     = 48
	headerSize = 112
	maskBits   = 8 * (headerSize - atMask)
)

// header is the start of a record.
type header [headerSize]byte

func (h *header) number() uint64 { return binary.LittleEndian.Uint64(h[:]) }
func (h *header) packets() int   { return int(binary.LittleEndian.Uint32(h[atPackets:])) }
func (h *header) row() int       { return int(binary.LittleEndian.Uint16(h[atRow:])) }
func (h *header) column() int    { return int(binary.LittleEndian.Uint16(h[atColumn:])) }

// caught reports whether the mask has packet p, which is below maskBits.
func (h *header) caught(p int) bool { return h[atMask+p/8]>>(p%8)&1 == 1 }

// marked returns the number of packets in the mask.
func (h *header) marked() (n int) {
	for at := atMask; at < headerSize; at += 8 {
		n += bits.OnesCount64(binary.LittleEndian.Uint64(h[at:]))
	}
	return n
}

// empty reports whether no packet of the frame arrived. The receiver then
// makes up the header, and fills in little besides the number.
func (h *header) empty() bool { return h.packets() == 0 && h.marked() == 0 }

// samePort reports whether the fields that are constant for a port agree.
func (h *header) samePort(other *header) bool {
	return h.row() == other.row() && h.column() == other.column() && h[atDetector] == other[atDetector]
}
