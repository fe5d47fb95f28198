// Package peaks finds the peaks of a spectrum of counts, and measures their positions and widths.
//
// Boxes of every width look for candidates. Each, with its close neighbours, is then fitted by Poisson
// likelihood as a Gaussian on a background that slopes and steps beneath it. A shoulder, a tail or a
// curved background joins the model where the counts call for it. The errors grow with the misfit, and
// with how far the models that fit nearly as well disagree.
//
// Package fit does not serve here: its models have one free peak, and are not integrated over the bins.
package peaks

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Options say what is known of a spectrum. The zero Options suit any.
type Options struct {
	// Whole says that the values were whole numbers, so that some bins hold more of them than others, or none.
	Whole bool
	// Raw says that the values are those of single pixels with their pedestal, so that the noise peak is not at zero.
	Raw bool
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
	width := (hi - lo) / float64(len(counts))
	if !(width > 0) || math.IsInf(width, 0) {
		return nil
	}
	c := cellsOf(counts, lo, width, o.Whole)
	s := search{c, c.candidates()}
	var found []Peak
	for _, p := range s.peaks(len(counts)) {
		p.Position, p.PositionError = lo+p.Position*width, p.PositionError*width
		p.FWHM, p.FWHMError = p.FWHM*width, p.FWHMError*width
		if all := p.Position + p.PositionError + p.FWHM + p.FWHMError + p.Counts + p.CountsError; !math.IsNaN(all) && !math.IsInf(all, 0) {
			found = append(found, p)
		}
	}
	slices.SortFunc(found, func(a, b Peak) int { return cmp.Compare(a.Position, b.Position) })
	markNoise(found, o.Raw)
	return withoutSharedCharge(found)
}

// withoutSharedCharge leaves out a slight shoulder within 3.5σ above the noise peak. The faint rims of photons make that.
func withoutSharedCharge(found []Peak) []Peak {
	at := slices.IndexFunc(found, func(p Peak) bool { return p.Noise })
	if at < 0 {
		return found
	}
	noise := found[at]
	return slices.DeleteFunc(found, func(p Peak) bool {
		above := p.Position - noise.Position
		return above > 0 && above < 1.5*noise.FWHM && p.Counts < noise.Counts/10
	})
}

// markNoise marks the peak at zero, or among raw values the lowest one, if it is the tallest.
func markNoise(found []Peak, raw bool) {
	if len(found) == 0 {
		return
	}
	tallest := slices.MaxFunc(found, func(a, b Peak) int { return cmp.Compare(a.Counts/a.FWHM, b.Counts/b.FWHM) })
	for i, p := range found {
		found[i].Noise = p == tallest && (math.Abs(p.Position) < p.FWHM/2 || raw && i == 0)
	}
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
