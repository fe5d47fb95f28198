package pipeline

import (
	"runtime"
	"time"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/wire"
)

// pieceBytes is how much one reader takes at a time. Readers share each batch,
// so many of them need no deeper ring. A piece fits a core's cache.
const pieceBytes = 1 << 20

// packedBlocks is as much for frames in memory, which take less time a byte.
const packedBlocks = pieceBytes / 2 / (2 * wire.BlockPixels)

// piece is a part of some work on a slot, for whichever reader is free.
type piece struct {
	slot       *Slot
	engine     string
	work       func(slot *Slot, first, end int) // nil to read frames
	first, end int
}

// Share has the readers do work on n things, so many at a time, and charges an
// engine with it. It returns at once; the next step starts when all is done.
func (s *Slot) Share(engine string, n, each int, work func(slot *Slot, first, end int)) {
	if s.pieces == nil { // the slot is of no run
		work(s, 0, n)
		return
	}
	for first := 0; first < n; first += each {
		s.shared.Add(1)
		s.pieces <- piece{s, engine, work, first, min(first+each, n)}
	}
}

// AwaitShared returns when the readers have done all that was shared, or have skipped it because the run has failed.
func (s *Slot) AwaitShared() { s.shared.Wait() }

// reader does pieces until there are no more.
func (r *run) reader() {
	var scratch []byte
	for p := range r.pieces {
		if start := time.Now(); r.ctx.Err() == nil {
			if p.work != nil {
				p.work(p.slot, p.first, p.end)
			} else if err := r.read(p, &scratch); err != nil {
				r.fail(err)
			}
			p.slot.Record(p.engine, start, time.Now())
		}
		p.slot.shared.Done()
		runtime.Gosched() // with every core reading, the steps would otherwise wait for one
	}
}

func (r *run) pieceFrames() int { return max(1, pieceBytes/r.info.FrameBytes()) }

func (r *run) read(p piece, scratch *[]byte) error {
	packed := p.slot.Packed
	if packed == nil {
		return r.source.Read(p.slot.First+p.first, p.slot.Frames.Slice(p.first, p.end))
	}
	if *scratch == nil {
		*scratch = hostmem.Large[byte](min(r.pieceFrames(), r.ring.Batch) * r.info.FrameBytes())
	}
	into := frame.Batch{Pixels: (*scratch)[:(p.end-p.first)*r.info.FrameBytes()], Meta: p.slot.Frames.Meta[p.first:p.end]}
	err := r.source.Read(p.slot.First+p.first, into)
	if err == nil {
		packed.Pack(p.first, unsafeslice.As[uint16](into.Pixels), 0, into.Len()*packed.Blocks())
	}
	return err
}

// dispatch fills free slots, and passes each on in order as soon as its reads have started.
func (r *run) dispatch(free <-chan *Slot) <-chan *Slot {
	out := make(chan *Slot, r.ring.Depth)
	r.steps.Go(func() {
		defer close(out)
		for first, count := 0, 0; first < r.info.Frames; first += count {
			var slot *Slot
			select {
			case slot = <-free:
			case <-r.ctx.Done():
				return
			}
			count = r.next(first)
			if count == 0 {
				return
			}
			slot.First, slot.Frames, slot.spans = first, frame.Batch{Meta: slot.storage.Meta[:count]}, slot.spans[:0]
			r.fill(slot)
			if r.stream != nil {
				slot.shared.Wait() // so that a pipe can be read straight into the slot
			}
			out <- slot
		}
	})
	return out
}

// fill gets a slot its frames in the cheapest way that the steps can use. Packing
// takes the place of the copy into the ring, so frames that need none go up as they are.
func (r *run) fill(slot *Slot) {
	slot.Resident, slot.Packed = 0, nil
	if source, ok := r.source.(frame.Resident); ok && r.ring.Resident {
		slot.Resident = source.Resident(slot.First, slot.Frames.Meta)
		if slot.Resident != 0 {
			return
		}
	}
	slot.Frames.Pixels = frame.View(r.source, slot.First, slot.Frames.Meta)
	viewed, count := slot.Frames.Pixels != nil, slot.Frames.Len()
	if viewed && (r.ring.InPlace == nil || r.ring.InPlace(slot.Frames.Pixels)) {
		return
	}
	// Packing a frame that has left the cache would take one more pass through memory.
	if r.ring.Packed != nil && (viewed || r.info.FrameBytes() <= pieceBytes) {
		slot.Packed = r.ring.Packed[slot.Index]
		slot.Packed.Reset(count)
	} else {
		slot.own(r.info.FrameBytes())
	}
	if viewed && slot.Packed != nil {
		slot.Share(Read, count*slot.Packed.Blocks(), packedBlocks, packViewed)
	} else {
		slot.Share(Read, count, r.pieceFrames(), nil)
	}
}

func packViewed(s *Slot, first, end int) {
	s.Packed.Pack(0, unsafeslice.As[uint16](s.Frames.Pixels), first, end)
}

// IsResident says whether a source starts with frames on the GPU.
func IsResident(src frame.Source) bool {
	r, ok := src.(frame.Resident)
	return ok && src.Info().Frames > 0 && r.Resident(0, make([]frame.Meta, 1)) != 0
}

// StreamOf returns the stream that src is, or nil.
func StreamOf(src frame.Source) frame.Stream {
	stream, _ := src.(frame.Stream)
	return stream
}

// next returns the number of frames in the batch that starts at a position,
// which is 0 at the end.
func (r *run) next(first int) int {
	count := min(r.ring.Batch, r.info.Frames-first)
	if r.stream == nil {
		return count
	}
	count, err := r.stream.Await(r.ctx, first, count)
	if err != nil {
		r.fail(err)
		return 0
	}
	return count
}
