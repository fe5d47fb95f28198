// Package spanlist tidies lists of lost pixels.
package spanlist

import (
	"cmp"
	"slices"

	"github.com/sluice-xray/sluice/frame"
)

// Merge sorts the spans and joins those that touch, in place.
func Merge(spans []frame.Span) []frame.Span {
	slices.SortFunc(spans, func(a, b frame.Span) int { return cmp.Compare(a.Start, b.Start) })
	merged := spans[:0]
	for _, span := range spans {
		merged = Append(merged, span)
	}
	return merged
}

// Append appends a span that starts no earlier than the last one.
func Append(spans []frame.Span, span frame.Span) []frame.Span {
	if last := len(spans) - 1; last >= 0 && span.Start <= spans[last].End {
		spans[last].End = max(spans[last].End, span.End)
		return spans
	}
	return append(spans, span)
}
