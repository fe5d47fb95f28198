package report

import (
	"encoding/json"
	"fmt"

	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/pedestal"
)

// correctionsIn returns those of a JSON object, or nil if it has none that fit.
func correctionsIn(summary []byte) *pedestal.Corrections {
	var stored struct{ Corrections *pedestal.Corrections }
	if json.Unmarshal(summary, &stored) != nil {
		return nil
	}
	return stored.Corrections
}

// addCorrections says what the pedestal corrected by itself, and draws its shift.
func (b *builder) addCorrections(run provenance, unit string) {
	c := run.corrections
	if c == nil || c.Frames <= 0 {
		return
	}
	s := b.section(correctionsPlace, "Corrections", run.path)
	followed := c.BrightFrames < c.Frames
	if followed {
		s.AddFact("Offset at the start", "%s %s", rounded(c.Offset), unit)
		s.AddFact("Drift over the run", "%s %s", rounded(c.Drift), unit)
		addCommonMode(s, c.CommonMode, c.CommonModeRMS, unit)
	} else {
		s.AddFact("Pedestal", "stayed fixed")
	}
	s.AddFact("Frames too bright to follow", "%s of %s", words.Grouped(c.BrightFrames), words.Grouped(c.Frames))
	s.AddFact("Pixels too bright to follow", "%s", words.Grouped(c.BrightPixels))
	s.AddFact("Dead pixels masked", "%s", words.Grouped(c.DeadPixels))
	s.AddFact("Pixel restarts", "%s", words.Grouped(c.Restarts))
	s.AddFact(map[bool]string{false: "Hot pixels masked", true: "Hot pixels kept"}[c.HotKept], "%s", words.Grouped(len(c.Hot)))
	s.AddFact("Saturated values", "%s", words.Grouped(c.SaturatedValues))
	if c.BrightFrames > 0 && run.tellsPhotonsApart {
		s.Warnings = append(s.Warnings, fmt.Errorf("%s: the flux is too high to tell photons apart in %s; sluice energy gives their energy, or their photons, in each pixel",
			run.path, words.CountOf(c.BrightFrames, "frame")))
	}
	if !followed || len(c.Shift) == 0 || c.ShiftFrames < 1 {
		return
	}
	caption := "The mean over the pixels, against the pedestal that the run started from."
	if c.ShiftFrames > 1 {
		caption += fmt.Sprintf(" Each step is the mean of %s frames.", words.Grouped(c.ShiftFrames))
	}
	axes := plot.Axes{Title: "Shift of the pedestal", X: "frames since the start", Y: "shift (" + unit + ")"}
	b.draw(s, axes.Title, plot.Steps(axes, plot.Series{Hi: float64(c.ShiftFrames) * float64(len(c.Shift)), Values: c.Shift}), caption)
}

func addCommonMode(s *Section, groups string, rms float64, unit string) {
	if groups == pedestal.NoCommonMode {
		s.AddFact("Common mode", "%s", groups)
		return
	}
	s.AddFact("Common mode", "%s %s rms", rounded(rms), unit)
	s.AddFact("Readout groups", "%s", clipped(groups))
}
