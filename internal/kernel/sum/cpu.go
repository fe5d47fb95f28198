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
)

// Planes holds the sums of each group on some device.
type Planes interface {
	// Add adds each frame of a batch to the plane with its index, unless that is negative. It may only queue that.
	// It returns what it has left out for Rule.Marks, which is valid until the next call.
	Add(batch *pipeline.Slot, pixels []byte, indices []int) ([]Lack, error)
	// Read returns a plane as it stands, or nil if nothing was added to it. Unless it is
	// asked for a copy, it may return the plane itself.
	Read(index int, copied bool) ([]int64, error)
}

// host has the pipeline's readers add, each to a band of pixels. Adding is quicker than
// reading, so threads of its own would mostly wait on cores that the readers need.
type host struct {
	Config
	plain, fast kernel
	sieve       *sieve // nil without Marks
	planes      [][]int64
	stock       stock

	pixels []byte
	order  []int // the batch's frames, by their planes
	starts []int
	passes []pass
	band   func(*pipeline.Slot, int, int)
}

// pass is some frames of one group.
type pass struct {
	index  int
	plane  []int64
	starts []int
}

// OnHost returns Planes in the host's memory.
func OnHost(c Config, plain bool) Planes {
	key := kernelKey{c.Type, c.Quantum != 0}
	h := &host{Config: c, plain: plainKernels[key], stock: stock{Config: c}}
	if h.band = h.addBand; !plain {
		h.fast = fastKernels[key]
	}
	if c.Marks {
		h.sieve = newSieve(c, plain)
		h.band = func(_ *pipeline.Slot, first, end int) { h.sieve.addBand(h.passes, h.pixels, first, end) }
	}
	return h
}

func (h *host) Add(batch *pipeline.Slot, pixels []byte, indices []int) ([]Lack, error) {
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
			h.passes = append(h.passes, pass{indices[i], h.plane(indices[i]), h.starts[k:]})
		}
	}
	batch.Share(pipeline.Compute, h.Pixels, h.bandPixels(), h.band)
	if batch.AwaitShared(); h.sieve == nil {
		return nil, nil
	}
	return h.sieve.take(), nil
}

func (r Rule) bandPixels() int {
	return min(max(r.Pixels/(2*pipeline.Readers()), leastBand), mostBand) / vectorPixels * vectorPixels
}

func (h *host) plane(index int) []int64 {
	if index >= len(h.planes) {
		h.planes = append(h.planes, make([][]int64, index+1-len(h.planes))...)
	}
	if h.planes[index] == nil {
		h.planes[index] = h.stock.take()
	}
	return h.planes[index]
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
