package photon

import "slices"

// Batch holds the photons of whole consecutive frames, empty ones too. The zero Batch is empty.
type Batch struct {
	photons []Photon
	numbers []uint64
	starts  []int // of each frame among the photons
}

// Sink receives batches in order. A batch is valid only until Write returns, and Write must not change it.
type Sink interface {
	Write(*Batch) error
}

// SinkFunc makes a function a Sink.
type SinkFunc func(*Batch) error

// Write calls f.
func (f SinkFunc) Write(b *Batch) error { return f(b) }

// Reset empties the batch, keeping its storage.
func (b *Batch) Reset() { *b = Batch{b.photons[:0], b.numbers[:0], b.starts[:0]} }

// Add appends a frame of count photons, and returns them for the caller to fill in. They have
// only their frame's number so far. Frames returned earlier become invalid.
func (b *Batch) Add(number uint64, count int) []Photon {
	start := len(b.photons)
	b.numbers, b.starts = append(b.numbers, number), append(b.starts, start)
	b.photons = slices.Grow(b.photons, count)[:start+count]
	for i := range count {
		b.photons[start+i] = Photon{Frame: number}
	}
	return b.photons[start:]
}

// Append adds a photon to the last frame, and gives it that frame's number.
func (b *Batch) Append(p Photon) {
	p.Frame = b.numbers[len(b.numbers)-1]
	b.photons = append(b.photons, p)
}

// Len returns the number of frames.
func (b *Batch) Len() int { return len(b.numbers) }

// Number returns the number of frame i.
func (b *Batch) Number(i int) uint64 { return b.numbers[i] }

// Frame returns the photons of frame i, sharing the batch's storage.
func (b *Batch) Frame(i int) []Photon {
	end := len(b.photons)
	if i+1 < len(b.starts) {
		end = b.starts[i+1]
	}
	return b.photons[b.starts[i]:end:end]
}

// Photons returns those of all frames, sharing the batch's storage.
func (b *Batch) Photons() []Photon { return b.photons }

// Keep leaves out the photons for which keep is false, but never a frame.
func (b *Batch) Keep(keep func(Photon) bool) {
	kept := b.photons[:0]
	for i := range b.Len() {
		photons := b.Frame(i)
		b.starts[i] = len(kept)
		for _, p := range photons {
			if keep(p) {
				kept = append(kept, p)
			}
		}
	}
	b.photons = kept
}

// Write appends a copy of other's frames, so a Batch is a Sink that keeps a run in memory.
func (b *Batch) Write(other *Batch) error {
	b.appendFrames(other, 0, other.Len())
	return nil
}

func (b *Batch) appendFrames(other *Batch, first, end int) {
	for i := first; i < end; i++ {
		b.Add(other.Number(i), 0)
		b.photons = append(b.photons, other.Frame(i)...)
	}
}
