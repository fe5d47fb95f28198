package seriescsv

import (
	"math"
	"regexp"

	"github.com/sluice-xray/sluice/group"
)

// Comparison is a region in the two groups of a series. It is of the means for one frame, since
// the groups may differ in their frames. What is not known is nil.
type Comparison struct {
	Region uint64 `json:"region"`
	Window string `json:"energy_window,omitempty"`

	On  group.Value `json:"on"`
	Off group.Value `json:"off"`

	Difference      *float64 `json:"difference"`
	DifferenceError *float64 `json:"difference_error"`
	Ratio           *float64 `json:"ratio"`
	RatioError      *float64 `json:"ratio_error"`
}

// Finite returns nil for a number that JSON cannot hold.
func Finite(value float64) *float64 {
	if math.IsNaN(0 * value) {
		return nil
	}
	return &value
}

var namesOff = regexp.MustCompile(`(?i)(^|[^a-z])(off|no|without|dark|ref|reference|background|unpumped|unexcited)($|[^a-z])`)

// OnAndOff returns the places of two groups. The second is on, unless only its name says that it is off.
func OnAndOff(two []group.Group) (on, off int) {
	if namesOff.MatchString(two[1].Value.String()) && !namesOff.MatchString(two[0].Value.String()) {
		return 0, 1
	}
	return 1, 0
}

// Comparisons returns one for each region and window if there are exactly two groups, and otherwise nil.
func (t *Table) Comparisons() (all []Comparison) {
	if len(t.Groups) != 2 {
		return nil
	}
	on, off := OnAndOff(t.Groups)
	each, windows := t.Layout.Cells(), max(1, len(t.Windows))
	ofOneFrame := func(point, cell int) (value, valueError float64) {
		c, frames := t.Cells[point*each+cell], float64(t.Points[point].Frames)
		if c.Saturated > 0 {
			return math.NaN(), math.NaN()
		} else if t.Mean {
			frames = 1
		}
		// The two differ in their pixels if one ended before some were first seen.
		frames *= c.Pixels / max(t.Cells[on*each+cell].Pixels, t.Cells[off*each+cell].Pixels)
		return c.Value / frames, c.Error / frames
	}
	for i := range each {
		a, aError := ofOneFrame(on, i)
		b, bError := ofOneFrame(off, i)
		c := Comparison{Region: t.Regions[i/windows].Number, On: t.Groups[on].Value, Off: t.Groups[off].Value,
			Difference: Finite(a - b), DifferenceError: Finite(inQuadrature(aError, bError)),
			Ratio: Finite(a / b), RatioError: Finite(inQuadrature(aError, a/b*bError) / math.Abs(b))}
		if len(t.Windows) > 0 {
			c.Window = t.Windows[i%windows]
		}
		all = append(all, c)
	}
	return all
}

// inQuadrature is the same on every machine, which math.Hypot is not.
func inQuadrature(a, b float64) float64 { return math.Sqrt(float64(a*a) + float64(b*b)) }
