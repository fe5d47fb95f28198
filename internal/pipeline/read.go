package pipeline

import (
	"time"

	"github.com/sluice-xray/sluice/frame"
)

// pieceBytes is how much one reader takes at a time. Readers share each batch,
// so many of them need no deeper ring.
const pieceBytes = 1 << 20

type piece struct {
	slot       *Slot
	first, end int // within the slot
}

// read fills free slots, and passes each on in order as soon as its reads have
// started.
func (r *run) read(free <-chan *Slot) <-chan *Slot {
	pieceFrames := max(1, pieceBytes/r.info.FrameBytes())
	pieces := make(chan piece, r.ring.Depth*(r.ring.Batch/pieceFrames+1))
	for range r.ring.Readers {
		r.workers.Go(func() {
			for p := range pieces {
				r.readPiece(p)
			}
		})
	}

	out := make(chan *Slot, r.ring.Depth)
	r.workers.Go(func() {
		defer close(out)
		defer close(pieces)
		for first, count := 0, 0; first < r.info.Frames; first += count {
			var slot *Slot
			select {
			case slot = <-free:
			case <-r.ctx.Done():
				return
			}
			if count = r.next(first); count == 0 {
				return
			}
			slot.First, slot.Frames, slot.spans = first, frame.Batch{Meta: slot.storage.Meta[:count]}, slot.spans[:0]
			if !r.view(slot) {
				slot.own(r.info.FrameBytes())
				for at := 0; at < count; at += pieceFrames {
					slot.reads.Add(1)
					pieces <- piece{slot, at, min(at+pieceFrames, count)}
				}
			}
			if r.stream != nil {
				slot.reads.Wait() // so that a pipe can be read straight into the slot
			}
			out <- slot
		}
	})
	return out
}

// view points the slot at the source's own memory, if the steps can use that.
func (r *run) view(slot *Slot) bool {
	viewer, ok := r.source.(frame.Viewer)
	if !ok {
		return false
	}
	pixels := viewer.View(slot.First, slot.Frames.Meta)
	if pixels == nil || r.ring.InPlace != nil && !r.ring.InPlace(pixels) {
		return false
	}
	slot.Frames.Pixels = pixels
	return true
}

func (r *run) readPiece(p piece) {
	defer p.slot.reads.Done()
	if r.ctx.Err() != nil {
		return
	}
	start := time.Now()
	if err := r.source.Read(p.slot.First+p.first, p.slot.Frames.Slice(p.first, p.end)); err != nil {
		r.fail(err)
	}
	p.slot.Record(Read, start, time.Now())
}
