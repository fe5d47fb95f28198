package sum

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/sluice-xray/sluice/frame"
)

// book is what sums of frames and of photons both keep, for each group by its index.
type book struct {
	Wanted
	described Description // but for its List
	masked    []bool      // or nil
	pixels    []float64   // of each region, that are not masked
	moments   []Moments
}

// newBook refuses what the memory cannot hold, if an image takes so many bytes for each pixel.
func newBook(info frame.Info, w Wanted, d Description, pixelBytes int) (book, error) {
	b := book{Wanted: w, described: d}
	if err := w.checkFor(info); err != nil {
		return b, err
	}
	what, bytes := fmt.Sprintf("a sum of %v pixels", info.Shape), pixelBytes*info.Shape.Pixels()
	if w.NoImages {
		what, bytes = "the regions' sums", 0
	}
	if b.described.Shape = info.Shape; w.Regions != nil {
		b.described.Regions = w.Regions.Regions
	}
	if !w.NoMoments {
		bytes += 2 * len(b.described.Regions) * int(unsafe.Sizeof(Moments{})) // by index, and in order
	}
	b.mask(func(pixel int) bool { return len(w.Mask.Bad) > 0 && w.Mask.Bad[pixel] })
	return b, w.Groups.Reserve(what, (1+w.Copies)*bytes)
}

// mask leaves some more pixels out, before the first frame.
func (b *book) mask(isBad func(pixel int) bool) {
	b.pixels = make([]float64, len(b.described.Regions))
	for pixel := range b.described.Shape.Pixels() {
		switch {
		case isBad(pixel):
			if b.masked == nil {
				b.masked = make([]bool, b.described.Shape.Pixels())
			}
			b.masked[pixel] = true
		case b.Regions != nil && !b.isMasked(pixel):
			for _, region := range b.Regions.Of(pixel) {
				b.pixels[region]++
			}
		}
	}
}

func (b *book) isMasked(pixel int) bool { return b.masked != nil && b.masked[pixel] }

// note adds a frame to the moments of its group, and returns them all.
func (b *book) note(moments []Moments, p *Point) []Moments {
	if b.NoMoments || p.Group < 0 {
		return moments
	}
	moments = reaching(moments, (p.Group+1)*len(p.Regions)-1)
	for i, v := range p.Regions {
		moments[p.Group*len(p.Regions)+i].note(v)
	}
	return moments
}

// tell takes a frame's values, which are final.
func (b *book) tell(p *Point) error {
	if b.moments = b.note(b.moments, p); b.EachFrame == nil {
		return nil
	}
	return b.EachFrame(p)
}

// result puts the groups in order. The planes that image returns may be nil for a group without frames.
func (b *book) result(moments []Moments, image func(index int) (Image, error)) (*Result, error) {
	r, order := &Result{Description: b.described, Masked: slices.Clone(b.masked)}, []int(nil)
	r.List, order = b.Groups.List()
	if regions := len(r.Regions); regions > 0 && !b.NoMoments {
		r.Moments = make([]Moments, len(order)*regions)
		for g, index := range order {
			copy(r.Moments[g*regions:][:regions], moments[min(index*regions, len(moments)):])
		}
	}
	if b.NoImages {
		return r, nil
	}
	r.Images = make([]Image, len(order))
	for g, index := range order {
		im, err := image(index)
		if err != nil {
			return nil, err
		}
		if r.Whole && im.Whole == nil {
			im.Whole = make([]int64, r.Shape.Pixels())
		} else if !r.Whole && im.Real == nil {
			im.Real = make([]float64, r.Shape.Pixels())
		}
		r.Images[g] = im
	}
	return r, nil
}

// reaching returns a list that has an index, with zeros for what is new.
func reaching[T any](list []T, index int) []T {
	return append(list, make([]T, max(0, index+1-len(list)))...)
}

// spansOf returns the stretches of the pixels that are set.
func spansOf(set []bool) (spans []frame.Span) {
	for pixel, isSet := range set {
		if last := len(spans) - 1; isSet && last >= 0 && spans[last].End == pixel {
			spans[last].End++
		} else if isSet {
			spans = append(spans, frame.Span{Start: pixel, End: pixel + 1})
		}
	}
	return spans
}
