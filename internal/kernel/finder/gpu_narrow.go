package finder

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/engine/wire"
)

// shares is the number of steps from no frame of a batch to all.
const shares = 32

// narrowing chooses how many of a batch's frames come down with 16-bit values.
// Those halve the download, but the host has to widen them. So their share rises
// while the link binds, and falls while anything else does. A nil one narrows nothing.
type narrowing struct{ share atomic.Int32 }

func newNarrowing(share int32) *narrowing {
	n := new(narrowing)
	n.share.Store(share)
	return n
}

func (n *narrowing) frames(of int32) int32 {
	if n == nil {
		return 0
	}
	return (of*n.share.Load() + shares/2) / shares
}

// learn takes in the times of a batch that has been widened.
func (n *narrowing) learn(slot *pipeline.Slot) {
	if n == nil {
		return
	}
	// The host counts for less, since wide downloads take its memory's time too.
	host := (slot.Spent(pipeline.Read) + slot.Spent(pipeline.Widen)) * 2 / 3 / time.Duration(pipeline.Readers())
	share := n.share.Load()
	// A large download slows the upload too.
	if up, down := slot.Spent(pipeline.Upload), slot.Spent(pipeline.Download); down > up/2 && max(up, down) > max(host, slot.Spent(pipeline.Kernel)) {
		n.share.Store(min(share+1, shares))
	} else {
		n.share.Store(max(share-1, 0))
	}
}

// widen moves clusters [first, end) of a batch from their narrow records to their places.
func (g *GPU) widen(slot *pipeline.Slot, first, end int) {
	s, narrowBytes := g.slots[slot.Index], g.rule.narrowBytes()
	for first < end {
		next, _ := slices.BinarySearch(s.before, first+1) // the frame after the cluster's
		last := min(end, s.before[next])
		wire.Widen(s.host[next*HeaderBytes+first*g.rule.recordBytes():], s.narrow[first*narrowBytes:last*narrowBytes], g.rule.Size*g.rule.Size)
		first = last
	}
}
