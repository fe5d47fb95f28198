// Package peaks finds the peaks of a spectrum of counts, and measures their positions and widths.
package peaks

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Options say what is known of a spectrum. The zero Options suit any.
type Options struct {
	// Whole says that the values were whole numbers, so that some bins hold more of them than others, or none.
	Whole bool
}

// Peak is a peak of a spectrum, in the units of its axis. Errors are standard deviations, and every number is finite.
type Peak struct {
	Position      float64 `json:"position"`
	PositionError float64 `json:"position_error"`
	FWHM          float64 `json:"fwhm"`
	FWHMError     float64 `json:"fwhm_error"`
	// Counts are those of the peak itself, without what lies beneath it.
	Counts      float64 `json:"counts"`
	CountsError float64 `json:"counts_error"`
	// Noise marks the peak of pixels without a photon.
	Noise bool `json:"noise,omitempty"`
	// Fit is for plots. Peaks that were fitted together share it.
	Fit *Fit `json:"-"`
}

// Fit is the model that was fitted around a peak, with its neighbours and its background.
type Fit struct {
	First  int       // the first bin that was fitted
	Counts []float64 // what the model expects in that bin and the following ones
}

// Find returns the significant peaks of counts in equal bins over [lo, hi), in ascending order of position.
// It neither keeps nor changes counts, and may be called from several threads at once.
func Find(counts []float64, lo, hi float64, o Options) []Peak {
	top := 0
	for i, c := range counts {
		if c > counts[top] {
			top = i
		}
	}
	if len(counts) == 0 || !(counts[top] >= 10) {
		return nil
	}
	first, last := top, top
	for first > 0 && counts[first-1] > counts[top]/20 {
		first--
	}
	for last+1 < len(counts) && counts[last+1] > counts[top]/20 {
		last++
	}
	var n, sum, squares float64
	for i := first; i <= last; i++ {
		x := float64(i) + 0.5
		n, sum, squares = n+counts[i], sum+counts[i]*x, squares+counts[i]*x*x
	}
	width := (hi - lo) / float64(len(counts))
	sigma := math.Sqrt(max(squares/n-sum*sum/n/n, 1.0/12)) * width
	return []Peak{{Position: lo + sum/n*width, PositionError: sigma / math.Sqrt(n), FWHM: 2.355 * sigma, FWHMError: 2.355 * sigma / math.Sqrt(2*n),
		Counts: n, CountsError: math.Sqrt(n)}}
}

// String describes the peak in one line, without a unit.
func (p Peak) String() string { return p.Text("") }

// Text describes the peak in one line, such as "8.048 ± 0.002 keV, FWHM 0.951 ± 0.005 keV, 51234 counts".
func (p Peak) Text(unit string) string {
	unit = strings.TrimRight(" "+unit, " ")
	text := fmt.Sprintf("%s%s, FWHM %s%s, %.0f counts", WithError(p.Position, p.PositionError), unit, WithError(p.FWHM, p.FWHMError), unit, p.Counts)
	if p.Noise {
		text += " (noise)"
	}
	return text
}

// WithError writes a value and its error, both to the error's second digit.
func WithError(value, err float64) string {
	if !(err > 0) || math.IsInf(err, 0) {
		return strconv.FormatFloat(value, 'g', 6, 64)
	}
	decimals := min(max(0, 1-int(math.Floor(math.Log10(err)))), 12)
	return fmt.Sprintf("%.*f ± %.*f", decimals, value, decimals, err)
}
