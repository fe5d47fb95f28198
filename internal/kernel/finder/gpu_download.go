package finder

import (
	"slices"
	"unsafe"

	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/engine/wire"
)

func (s *gpuSlot) counts(frames int) []Counts {
	return unsafe.Slice((*Counts)(unsafe.Pointer(&s.report[0])), frames)
}

func (s *gpuSlot) tooWide() *uint32 { return (*uint32)(unsafe.Pointer(&s.report[len(s.report)-4])) }

// download queues the copy of exactly the batch's bytes.
func (g *GPU) download(slot *pipeline.Slot) (err error) {
	s := g.slots[slot.Index]
	a, counts := &s.arguments, s.counts(slot.Frames.Len())
	s.before = append(s.before[:0], 0)
	for i, c := range counts {
		s.before = append(s.before, s.before[i]+int(c.Clusters))
	}
	clusters := s.before[len(counts)]
	size := len(counts)*HeaderBytes + clusters*g.rule.recordBytes()
	if s.host, err = g.Device.GrowPinned(s.host, size); err != nil {
		return err
	}
	s.result = Result{s.host[:size], counts}
	fits := size <= 4*g.outWords && *s.tooWide() == 0
	if fits && !g.narrow {
		return g.Downloads.Download(s.result.Data, a.out)
	}
	if fits {
		size = clusters * g.rule.narrowBytes()
		if s.narrow, err = g.Device.GrowPinned(s.narrow, size); err != nil {
			return err
		}
		return g.Downloads.Download(s.narrow[:size], a.out)
	}

	// The records outgrew 16 bits or the GPU's buffer, so they are gathered again, a part at a time.
	for first := 0; first < size; first += 4 * g.outWords {
		a.narrowFrames, a.outFirst, a.outEnd = 0, uint64(first/4), uint64(first/4+g.outWords)
		if err := g.Downloads.Launch(g.gather, rowBlocks(a), s.launch); err != nil {
			return err
		}
		if err := g.Downloads.Download(s.host[first:min(first+4*g.outWords, size)], a.out); err != nil {
			return err
		}
	}
	return nil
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
