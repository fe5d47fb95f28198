// Package calibration judges a calibration, for the command and for Python.
package calibration

import (
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/calib"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/report"
)

// Review returns the warnings about a calibration, given its first line.
func Review(c *calib.Calibration, first calib.Line) (warnings []error) {
	bad := 0
	for _, status := range c.Status {
		if status != calib.Good {
			bad++
		}
	}
	if 20*bad > len(c.Status) {
		warnings = append(warnings, fmt.Errorf("%s of %s pixels are bad; they may have too few photons, or peaks outside the range", report.Grouped(bad), report.Grouped(len(c.Status))))
	}
	if chance := robust.Median(c.GainErrors) / robust.Median(c.Gain); chance > 0.01 {
		warnings = append(warnings, fmt.Errorf("chance alone moves a gain by %.1f%%; more photons, or lines further apart, would lessen that", 100*chance))
	}
	// A detector's offset is a few percent of a line at most.
	if offset := robust.Median(c.Offset); math.Abs(offset/robust.Median(first.Position)) > 0.15 {
		warnings = append(warnings, fmt.Errorf("the median offset is %.0f ADU; check that the energies are those of the peaks", offset))
	}
	return warnings
}
