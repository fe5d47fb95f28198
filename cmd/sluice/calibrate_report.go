package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/sluice-xray/sluice/calib"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/job/calibration"
	page "github.com/sluice-xray/sluice/internal/report"
)

type lineSummary struct {
	File     string   `json:"path"`
	Energy   float64  `json:"energy"`
	Position nullable `json:"median_position"`
	Width    nullable `json:"median_width"`
	Lift     float64  `json:"sharing_correction,omitempty"`
	Passes   int      `json:"passes,omitempty"`
}

type calibrationSummary struct {
	frame.Shape
	Lines        []lineSummary     `json:"lines"`
	MedianGain   nullable          `json:"median_gain"`
	GainSpread   nullable          `json:"gain_spread"`       // as a share
	GainError    nullable          `json:"median_gain_error"` // as a share
	MedianOffset nullable          `json:"median_offset"`
	MedianNoise  nullable          `json:"median_noise"`
	NoiseSource  calib.NoiseSource `json:"noise_from"`
	BadPixels    int               `json:"bad_pixels"`
	Statuses     map[string]int    `json:"statuses"`
}

type calibrateReport struct {
	calibrationFiles
	calibrationSummary
	Seconds  float64 `json:"seconds"`
	Warnings []error `json:"-"`
}

func (r *calibrateReport) addExposure(path string, p *calib.Peaks) {
	for _, line := range p.Lines {
		r.Lines = append(r.Lines, lineSummary{path, line.Energy, nullable(robust.Median(line.Position)), nullable(line.Width), p.Lift, p.Passes})
	}
	for _, warning := range p.Warnings {
		r.Warnings = append(r.Warnings, fmt.Errorf("%s: %w", path, warning))
	}
}

func (r *calibrateReport) summarise(c *calib.Calibration, first calib.Line) {
	r.Shape, r.NoiseSource, r.Statuses = c.Shape, c.NoiseSource, map[string]int{}
	r.MedianGain, r.MedianOffset, r.MedianNoise = nullable(robust.Median(c.Gain)), nullable(robust.Median(c.Offset)), nullable(robust.Median(c.Noise))
	r.GainSpread, r.GainError = nullable(robust.Spread(c.Gain))/r.MedianGain, nullable(robust.Median(c.GainErrors))/r.MedianGain
	for _, status := range c.Status {
		r.Statuses[status.String()]++
	}
	r.BadPixels = len(c.Status) - r.Statuses[calib.Good.String()]
	r.Warnings = append(r.Warnings, calibration.Review(c, first)...)
}

func (r calibrateReport) WriteText(w io.Writer) {
	for _, line := range r.Lines {
		fmt.Fprintf(w, "%v keV lies at %.5g ADU with a σ of %.3g in the median pixel of %s", line.Energy, line.Position, line.Width, line.File)
		if line.Passes > 0 {
			fmt.Fprintf(w, ", after %d %s", line.Passes, words.Pick(line.Passes, "pass", "passes"))
		}
		fmt.Fprintln(w, ".")
	}
	fmt.Fprintf(w, "The median gain is %.5g ADU/keV. Gains spread by %.2f%%, and each has a statistical error of about %.2f%%.\n", r.MedianGain, 100*r.GainSpread, 100*r.GainError)
	if r.Offset != "" {
		fmt.Fprintf(w, "The median offset is %.3g ADU.\n", r.MedianOffset)
	}
	fmt.Fprintf(w, "The median noise is %.3g ADU. Of %v pixels: %s.\n", r.MedianNoise, r.Shape, page.ListCounts(r.Statuses))
	paths := r.paths()
	fmt.Fprintf(w, "Wrote %s, with %s.\n", r.Gain, strings.Join(paths[:len(paths)-2], ", "))
}
