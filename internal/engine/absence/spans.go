// Package absence finds the pixels that frames lack, and keeps them for lists of clusters and photons, which cannot show them.
package absence

import (
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/spanlist"
)

// Spans are in order, and do not touch.
type Spans []frame.Span

// Where returns the spans of those among so many pixels for which a condition holds.
func Where(pixels int, holds func(pixel int) bool) (s Spans) {
	for pixel := range pixels {
		if holds(pixel) {
			s = spanlist.Append(s, frame.Span{Start: pixel, End: pixel + 1})
		}
	}
	return s
}

// Pixels returns how many they cover.
func (s Spans) Pixels() (count int) {
	for _, span := range s {
		count += span.End - span.Start
	}
	return count
}

// All yields each pixel.
func (s Spans) All(yield func(pixel int) bool) {
	for _, span := range s {
		for pixel := span.Start; pixel < span.End; pixel++ {
			if !yield(pixel) {
				return
			}
		}
	}
}

// Has reports whether they cover a pixel.
func (s Spans) Has(pixel int) bool {
	at, _ := slices.BinarySearchFunc(s, pixel+1, func(span frame.Span, end int) int { return span.End - end })
	return at < len(s) && s[at].Start <= pixel
}

// Or returns the pixels of either.
func (s Spans) Or(other Spans) Spans { return spanlist.Merge(slices.Concat(s, other)) }

// And returns the pixels of both.
func (s Spans) And(other Spans) (both Spans) {
	for len(s) > 0 && len(other) > 0 {
		if start, end := max(s[0].Start, other[0].Start), min(s[0].End, other[0].End); start < end {
			both = append(both, frame.Span{Start: start, End: end})
		}
		if s[0].End > other[0].End {
			s, other = other, s
		}
		s = s[1:]
	}
	return both
}

// Unseen is the pixels that no frame has had so far.
type Unseen struct {
	Spans
	started bool
}

// See takes what the next frame lacks, and reports whether that changes anything.
func (u *Unseen) See(lost Spans) bool {
	before := u.Spans
	if !u.started {
		u.Spans, u.started = slices.Clone(lost), true
	} else if !slices.Equal(before, lost) {
		u.Spans = before.And(lost)
	}
	return !slices.Equal(before, u.Spans)
}
