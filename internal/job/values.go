package job

import (
	"cmp"
	"fmt"
	"image"
	"math"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
)

// These are the values of options that users type as text.

// FrameRange is FIRST:END, where either may be left out. The zero value is all frames.
type FrameRange struct {
	Given      bool
	First, End int
}

// UnmarshalText reads FIRST:END.
func (r *FrameRange) UnmarshalText(text []byte) error {
	firstText, endText, hasColon := strings.Cut(string(text), ":")
	first, firstErr := strconv.Atoi(cmp.Or(strings.TrimSpace(firstText), "0"))
	end, endErr := strconv.Atoi(cmp.Or(strings.TrimSpace(endText), strconv.Itoa(math.MaxInt)))
	if !hasColon || firstErr != nil || endErr != nil || first < 0 || end <= first {
		return fmt.Errorf("%q is not a range of frames: write FIRST:END with 0 <= FIRST < END, such as 500: or 0:1000", text)
	}
	*r = FrameRange{true, first, end}
	return nil
}

// Of returns the chosen frames of src.
func (r FrameRange) Of(src frame.Source) (frame.Source, error) {
	if !r.Given {
		return src, nil
	}
	return frame.Slice(src, r.First, r.End)
}

// Within refuses a range that starts past the frames of a run, and warns of one that ends past them.
func (r FrameRange) Within(name string, frames int) (warnings []error, err error) {
	switch {
	case r.Given && r.First >= frames:
		return nil, fmt.Errorf("%s has %s, counted from 0, so none starts a range at %d", name, words.Count(frames, "frame"), r.First)
	case r.Given && r.End > frames && r.End != math.MaxInt:
		return []error{fmt.Errorf("%s has %s, so the range %d:%d stops at %d", name, words.Count(frames, "frame"), r.First, r.End, frames)}, nil
	}
	return nil, nil
}

// checkRange holds a range of frames against the length of a run.
func (r *run) checkRange(chosen FrameRange, name string, frames int) error {
	warnings, err := chosen.Within(name, frames)
	r.warn(warnings...)
	return err
}

// end returns the position after the last chosen frame, if there are that many.
func (r FrameRange) end() int {
	if !r.Given {
		return math.MaxInt
	}
	return r.End
}

// Shape is ROWSxCOLS.
type Shape frame.Shape

// UnmarshalText reads ROWSxCOLS.
func (s *Shape) UnmarshalText(text []byte) error {
	shape, err := frame.ParseShape(string(text))
	*s = Shape(shape)
	return err
}

// interval is LO:HI. Its text is empty if it was not given.
type interval struct {
	text   string
	lo, hi float64
}

func (v interval) MarshalText() ([]byte, error) { return []byte(v.text), nil }

func (v interval) given() bool { return v.text != "" }

// parse gives an end that is left out its default, and reports whether the text is an interval.
func (v *interval) parse(text string, lo, hi float64) bool {
	*v = interval{text, lo, hi}
	end := func(text string, value *float64) bool {
		var err error
		text = strings.TrimSpace(text)
		if text != "" {
			*value, err = strconv.ParseFloat(text, 64)
		}
		return err == nil
	}
	loText, hiText, hasColon := strings.Cut(text, ":")
	return hasColon && end(loText, &v.lo) && end(hiText, &v.hi) && v.lo < v.hi
}

// closedRange needs both its ends.
type closedRange struct{ interval }

func (r *closedRange) UnmarshalText(text []byte) error {
	if !r.parse(string(text), math.NaN(), math.NaN()) {
		return fmt.Errorf("%q is not a range: write LO:HI with LO < HI, such as -200:1800", text)
	}
	return nil
}

// openRange may leave out either end.
type openRange struct{ interval }

func (r *openRange) UnmarshalText(text []byte) error {
	if !r.parse(string(text), math.Inf(-1), math.Inf(1)) {
		return fmt.Errorf("%q is not a range: write LO:HI with LO < HI, such as 0: or 1000:1400", text)
	}
	return nil
}

// energyRange may leave out either end.
type energyRange struct{ interval }

func (r *energyRange) UnmarshalText(text []byte) error {
	if !r.parse(string(text), math.Inf(-1), math.Inf(1)) {
		return fmt.Errorf("%q is not a range of energies: write LO:HI with LO < HI, such as 800: or 800:1600", text)
	}
	return nil
}

// rectangle is X0:X1,Y0:Y1, where any end may be left out.
type rectangle struct {
	text string
	area *image.Rectangle
}

// openEnd stands for an end that is left out.
const openEnd = math.MaxUint16 + 1

func (r rectangle) MarshalText() ([]byte, error) { return []byte(r.text), nil }

func (r *rectangle) UnmarshalText(text []byte) error {
	const end = openEnd
	var x, y interval
	xText, yText, _ := strings.Cut(string(text), ",")
	ok := x.parse(xText, 0, end) && y.parse(yText, 0, end)
	for _, v := range []float64{x.lo, x.hi, y.lo, y.hi} {
		ok = ok && v >= 0 && v <= end && v == math.Trunc(v)
	}
	if !ok {
		return fmt.Errorf("%q is not a region: write X0:X1,Y0:Y1 with 0 <= X0 < X1 <= %d, such as 0:200,100:300", text, end)
	}
	*r = rectangle{string(text), new(image.Rect(int(x.lo), int(y.lo), int(x.hi), int(y.hi)))}
	return nil
}
