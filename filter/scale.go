package filter

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Scale cuts the values from Lo up to Hi into the 256 levels of an 8-bit pixel:
//
//	level = floor((value - Lo) × 256 / (Hi - Lo))
//
// in float64. Lower values give 0, and those from Hi on give 255. The zero
// Scale is none. As text it is "LO:HI".
type Scale struct{ Lo, Hi float64 }

// largestBound keeps the formula from overflowing.
const largestBound = 1e300

// UnmarshalText reads "LO:HI".
func (s *Scale) UnmarshalText(text []byte) error {
	loText, hiText, _ := strings.Cut(string(text), ":")
	lo, loErr := strconv.ParseFloat(strings.TrimSpace(loText), 64)
	hi, hiErr := strconv.ParseFloat(strings.TrimSpace(hiText), 64)
	if loErr != nil || hiErr != nil {
		return fmt.Errorf("%q is not a scale: write LO:HI, such as 0:16384", text)
	}
	*s = Scale{lo, hi}
	return s.check()
}

// MarshalText is String.
func (s Scale) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

func (s Scale) String() string {
	return strconv.FormatFloat(s.Lo, 'f', -1, 64) + ":" + strconv.FormatFloat(s.Hi, 'f', -1, 64)
}

func (s Scale) check() error {
	if valid := -largestBound < s.Lo && s.Lo < s.Hi && s.Hi < largestBound; !valid {
		return fmt.Errorf("a scale needs finite bounds with LO below HI, not %v:%v", s.Lo, s.Hi)
	}
	return nil
}

// A scaled value has its level in the lowest byte. Each other byte is 1 for one
// kind of clipping, so that adding up to 255 values counts all kinds at once.
type scaled uint32

const (
	scaledBelow  scaled = 1 << 8
	scaledAbove  scaled = 1<<16 | 255
	scaledAbsent scaled = 1 << 24
)

func (s Scale) of(value float64) scaled {
	switch {
	case value < s.Lo:
		return scaledBelow
	case value >= s.Hi:
		return scaledAbove
	case math.IsNaN(value):
		return scaledAbsent
	}
	return min(255, scaled((value-s.Lo)*256/(s.Hi-s.Lo)))
}
