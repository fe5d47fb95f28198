package sum

import (
	"slices"

	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

const (
	// The sums of a band stay in the cache while a batch passes them. A core fetches narrower ones at half the rate.
	leastBand, mostBand = 4096, 16384
	// mostAtOnce frames are added in registers. A core cannot fetch ahead in many more.
	mostAtOnce = 16
	// Planes are cut from slabs of up to this size, which lie in huge pages.
	slabBytes = 64 << 20
)

// Planes holds the sums of each group on some device.
type Planes interface {
	// Add adds each frame of a batch to the plane with its index, unless that is negative. It may only queue that.
	Add(batch *pipeline.Slot, pixels []byte, indices []int) error
	// Read returns a plane as it stands, or nil if nothing was added to it. Unless it is
	// asked for a copy, it may return the plane itself.
	Read(index int, copied bool) ([]int64, error)
}

// slabPlanes returns how many planes to allocate at once, if so many have been and so many may be.
func (r Rule) slabPlanes(made, most int) int {
	return max(1, min(slabBytes/(8*r.Words()), most-made, 8*made))
}

// host has the pipeline's readers add, each to a band of pixels. Adding is quicker than
// reading, so threads of its own would mostly wait on cores that the readers need.
type host struct {
	Rule
	plain, fast kernel
	planes      [][]int64
	slab        []int64
	made, most  int

	pixels []byte
	order  []int // the batch's frames, by their planes
	starts []int
	passes []pass
	band   func(*pipeline.Slot, int, int)
}

// pass is some frames of one group.
type pass struct {
	plane  []int64
	starts []int
}

// OnHost returns Planes in the host's memory, for up to so many groups.
func OnHost(r Rule, most int, plain bool) Planes {
	key := kernelKey{r.Type, r.Quantum != 0}
	h := &host{Rule: r, plain: plainKernels[key], most: most}
	if h.band = h.addBand; !plain {
		h.fast = fastKernels[key]
	}
	return h
}

func (h *host) Add(batch *pipeline.Slot, pixels []byte, indices []int) error {
	h.pixels, h.order, h.passes, h.starts = pixels, h.order[:0], h.passes[:0], slices.Grow(h.starts[:0], len(indices))
	for i, index := range indices {
		if index >= 0 {
			h.order = append(h.order, i)
		}
	}
	slices.SortStableFunc(h.order, func(a, b int) int { return indices[a] - indices[b] })
	for k, i := range h.order {
		h.starts = append(h.starts, i*h.Pixels*h.Type.Size())
		if last := len(h.passes) - 1; k > 0 && indices[h.order[k-1]] == indices[i] && len(h.passes[last].starts) < mostAtOnce {
			h.passes[last].starts = h.passes[last].starts[:len(h.passes[last].starts)+1]
		} else {
			h.passes = append(h.passes, pass{h.plane(batch, indices[i]), h.starts[k:]})
		}
	}
	band := min(max(h.Pixels/(2*pipeline.Readers()), leastBand), mostBand) / vectorPixels * vectorPixels
	batch.Share(pipeline.Compute, h.Pixels, band, h.band)
	batch.AwaitShared()
	return nil
}

func (h *host) plane(batch *pipeline.Slot, index int) []int64 {
	if index >= len(h.planes) {
		h.planes = append(h.planes, make([][]int64, index+1-len(h.planes))...)
	}
	if words := h.Words(); h.planes[index] == nil {
		if len(h.slab) == 0 {
			h.slab = hostmem.Large[int64](words * h.slabPlanes(h.made, h.most))
			touch(batch, h.slab)
		}
		h.planes[index], h.slab, h.made = h.slab[:words:words], h.slab[words:], h.made+1
	}
	return h.planes[index]
}

// touch has each huge page cleared by one reader. All bands of a plane would wait for the same page, or each clear it anew.
func touch(batch *pipeline.Slot, slab []int64) {
	const pageWords, hugePageWords = 4 << 10 / 8, 2 << 20 / 8
	batch.Share(pipeline.Compute, len(slab), 2*hugePageWords, func(_ *pipeline.Slot, first, end int) {
		for i := first; i < end; i += pageWords {
			slab[i] = 0
		}
	})
	batch.AwaitShared()
}

func (h *host) addBand(_ *pipeline.Slot, first, end int) {
	middle := first
	if h.fast != nil {
		middle += (end - first) / vectorPixels * vectorPixels
	}
	for _, p := range h.passes {
		h.run(h.fast, p, first, middle)
		h.run(h.plain, p, middle, end)
	}
}

func (h *host) run(k kernel, p pass, first, end int) {
	if first < end {
		k(p.plane[first:end], p.plane[h.Words()-h.Pixels:][first:end], h.pixels[first*h.Type.Size():], p.starts, h.rounder())
	}
}

func (h *host) Read(index int, copied bool) ([]int64, error) {
	if index >= len(h.planes) || h.planes[index] == nil {
		return nil, nil
	} else if copied {
		return hostmem.Clone(h.planes[index]), nil
	}
	return h.planes[index], nil
}
