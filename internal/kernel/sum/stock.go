package sum

import (
	"context"
	"sync"

	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/parallel"
)

// Planes are cut from slabs of up to this size, which lie in huge pages.
const slabBytes = 64 << 20

// slabPlanes returns how many planes to allocate at once, if so many have been.
func (c Config) slabPlanes(made int) int {
	return max(1, min(slabBytes/(8*c.Words()), c.Most-made, 8*made))
}

// stock hands out planes of zeros in the host's memory, whose page faults other cores have taken ahead.
type stock struct {
	Config
	slab    []int64
	coming  []func() []int64
	ordered int // planes
}

// order starts the next slab.
func (s *stock) order() {
	planes := s.slabPlanes(s.ordered)
	slab := sync.OnceValue(func() []int64 { return touched(hostmem.Large[int64](planes * s.Words())) })
	s.coming, s.ordered = append(s.coming, slab), s.ordered+planes
	go slab()
}

func (s *stock) take() (plane []int64) {
	const slabsAhead = 2
	if len(s.slab) == 0 {
		for len(s.coming) == 0 || len(s.coming) <= slabsAhead && s.ordered < s.Expected {
			s.order()
		}
		s.slab, s.coming = s.coming[0](), s.coming[1:]
	}
	plane, s.slab = s.slab[:s.Words():s.Words()], s.slab[s.Words():]
	return plane
}

// touched has each huge page cleared by one core. All bands of a plane would wait for the same page, or each clear it anew.
func touched(slab []int64) []int64 {
	const pageWords, pieceWords = 4 << 10 / 8, 8 << 20 / 8
	_ = parallel.Each(context.Background(), (len(slab)+pieceWords-1)/pieceWords, func(piece int) error { // no piece fails
		for i := piece * pieceWords; i < min(len(slab), (piece+1)*pieceWords); i += pageWords {
			slab[i] = 0
		}
		return nil
	})
	return slab
}
