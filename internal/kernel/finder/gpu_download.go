package finder

import (
	"cmp"
	"unsafe"

	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

func (s *gpuSlot) counts(frames int) []Counts {
	return unsafe.Slice((*Counts)(unsafe.Pointer(&s.report[0])), frames)
}

func (s *gpuSlot) tooWide() *uint32 { return (*uint32)(unsafe.Pointer(&s.report[len(s.report)-4])) }

// download queues the copy of exactly the batch's bytes.
func (g *GPU) download(slot *pipeline.Slot) error {
	s := g.slots[slot.Index]
	a, counts := &s.arguments, s.counts(slot.Frames.Len())
	s.before = append(s.before[:0], 0)
	for i, c := range counts {
		s.before = append(s.before, s.before[i]+int(c.Clusters))
	}
	size := g.frameAt(s, len(counts))
	if err := g.makeRoom(&s.host, size); err != nil {
		return err
	}
	s.result = Result{s.host[:size], counts}
	if narrow := int(a.narrowFrames); size <= 4*g.outWords && *s.tooWide() == 0 {
		wideFrom, narrowSize := g.frameAt(s, narrow), s.before[narrow]*g.rule.narrowBytes()
		if err := g.makeRoom(&s.narrow, narrowSize); err != nil {
			return err
		}
		return cmp.Or(g.Downloads.Download(s.narrow[:narrowSize], a.out), g.Downloads.Download(s.host[wideFrom:size], a.out+cuda.Pointer(wideFrom)))
	}

	// The records outgrew 16 bits or the GPU's buffer, so they are gathered again, a part at a time.
	var err error
	for first := 0; first < size && err == nil; first += 4 * g.outWords {
		a.narrowFrames, a.outFirst, a.outEnd = 0, uint64(first/4), uint64(first/4+g.outWords)
		err = cmp.Or(g.Downloads.Launch(g.gather, rowBlocks(a), s.launch), g.Downloads.Download(s.host[first:min(first+4*g.outWords, size)], a.out))
	}
	return err
}

// frameAt returns where a frame's header is in the batch's result.
func (g *GPU) frameAt(s *gpuSlot, frame int) int {
	return frame*HeaderBytes + s.before[frame]*g.rule.recordBytes()
}

func (g *GPU) makeRoom(pinned *[]byte, size int) (err error) {
	if size > len(*pinned) {
		if err = g.Device.FreePinned(*pinned); err == nil {
			*pinned, err = g.Device.AllocPinned(size + size/4)
		}
	}
	return err
}
