package main

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/frame"
)

// frameRange is FIRST:END, where either may be left out.
type frameRange struct {
	given      bool
	first, end int
}

func (r *frameRange) UnmarshalText(text []byte) error {
	firstText, endText, hasColon := strings.Cut(string(text), ":")
	first, firstErr := strconv.Atoi(cmp.Or(strings.TrimSpace(firstText), "0"))
	end, endErr := strconv.Atoi(cmp.Or(strings.TrimSpace(endText), strconv.Itoa(math.MaxInt)))
	if !hasColon || firstErr != nil || endErr != nil || first < 0 || end <= first {
		return fmt.Errorf("%q is not a range of frames: write FIRST:END with 0 <= FIRST < END, such as 500: or 0:1000", text)
	}
	*r = frameRange{true, first, end}
	return nil
}

// of returns the chosen frames of src.
func (r frameRange) of(src frame.Source) (frame.Source, error) {
	if !r.given {
		return src, nil
	}
	return frame.Slice(src, r.first, r.end)
}

// shapeValue is ROWSxCOLS.
type shapeValue frame.Shape

func (s *shapeValue) UnmarshalText(text []byte) error {
	shape, err := frame.ParseShape(string(text))
	*s = shapeValue(shape)
	return err
}
