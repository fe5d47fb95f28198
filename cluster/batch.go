package cluster

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/sluice-xray/sluice/internal/base/hostmem"
)

// headerBytes is the size of the frame number and count before each frame's records.
const headerBytes = 8

// Batch holds the clusters of consecutive frames, empty ones too. In memory it
// is a piece of a .clust file, so the GPU, the file and the caller share it
// without copying. The zero Batch is ready for Reset.
type Batch struct {
	layout  Layout
	data    []byte
	numbers []uint64 // in full: the headers in data hold only 32 bits
	ends    []int    // where each frame ends in data
	lost    []int    // packets, of the first so many frames
}

// Sink receives batches in order. A batch is valid only until Write returns.
type Sink interface {
	Write(*Batch) error
}

// SinkFunc makes a function a Sink.
type SinkFunc func(*Batch) error

// Write calls f.
func (f SinkFunc) Write(b *Batch) error { return f(b) }

// Reset empties the batch, keeping its storage.
func (b *Batch) Reset(layout Layout) {
	*b = Batch{layout, b.data[:0], b.numbers[:0], b.ends[:0], b.lost[:0]}
}

// Add appends a frame of count clusters, and returns it for the caller to fill
// in every byte of its records. Frames returned earlier become invalid.
func (b *Batch) Add(number uint64, count int) Frame {
	start, size := len(b.data), headerBytes+count*b.layout.RecordBytes()
	b.data = slices.Grow(b.data, size)[:start+size]
	binary.LittleEndian.PutUint32(b.data[start:], uint32(number))
	binary.LittleEndian.PutUint32(b.data[start+4:], uint32(count))
	b.numbers, b.ends = append(b.numbers, number), append(b.ends, start+size)
	return b.Frame(b.Len() - 1)
}

// Layout returns the layout of the records.
func (b *Batch) Layout() Layout { return b.layout }

// Len returns the number of frames.
func (b *Batch) Len() int { return len(b.ends) }

// Clusters returns the number of clusters in all frames.
func (b *Batch) Clusters() int { return (len(b.data) - headerBytes*b.Len()) / b.layout.RecordBytes() }

// Frame returns frame i, sharing the batch's storage.
func (b *Batch) Frame(i int) Frame {
	start := headerBytes
	if i > 0 {
		start += b.ends[i-1]
	}
	return Frame{b.numbers[i], b.layout, b.data[start:b.ends[i]:b.ends[i]]}
}

// LostPackets returns how many packets frame i lacked. Only a batch from Find knows of any.
func (b *Batch) LostPackets(i int) int {
	if i >= len(b.lost) {
		return 0
	}
	return b.lost[i]
}

// Bytes returns the batch as a .clust file holds it, sharing its storage.
func (b *Batch) Bytes() []byte { return b.data }

// Clone returns a copy that stays valid after the Sink has returned.
func (b *Batch) Clone() *Batch {
	data := hostmem.Fresh(len(b.data))
	_ = hostmem.Fill(context.Background(), data, b.data) // only its context could stop it
	return &Batch{b.layout, data, slices.Clone(b.numbers), slices.Clone(b.ends), slices.Clone(b.lost)}
}
