package report

import (
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/profile"
)

const acrossCurve = "position across the curve (pixels)"

func (b *builder) addCurve(path string) error {
	c, err := format.ReadCurve(path)
	if err != nil {
		return err
	}
	b.drawCourse(b.section(profilePlace, "Curve", path), c, nil)
	return nil
}

func (b *builder) addProfile(path string) error {
	p, settings, err := format.ReadProfile(path)
	if err != nil {
		return err
	}
	s := b.section(profilePlace, "Profile", path)
	if s.AddFact("Photons", "%s", words.Grouped(p.Photons)); p.Spread != nil {
		s.AddFact("Position", "%v", reading{p.Position, p.PositionError})
		s.AddFact("FWHM", "%v pixel", reading{p.FWHM, p.FWHMError})
		if scale := math.Abs(p.Dispersion); scale != 0 {
			s.AddFact("FWHM in energy", "%v", reading{scale * p.FWHM, scale * p.FWHMError})
		}
	}
	if p.Transfer != nil {
		b.drawEdge(s, p)
	} else {
		b.drawLine(s, p)
	}
	b.drawCourse(s, &p.Curve, p.Ridge)
	if d := s.addGroups(p.List); d != nil {
		b.drawGroupProfiles(s, p, d)
	}
	s.addTable("Photons left out", marshalled(p.LeftOut))
	s.addTable("Settings", marshalled(settings))
	return nil
}

// drawCourse shows where a feature lies on the sensor, and how well its curve follows the places that were measured.
func (b *builder) drawCourse(s *Section, c *profile.Curve, ridge []profile.Point) {
	s.AddFact("Tilt", "%v°", reading{c.Tilt, c.TiltError})
	s.AddFact("Curvature", "%v per pixel", reading{c.Curvature, c.CurvatureError})
	axes := plot.Axes{Title: "Course on the sensor", X: "x (pixels)", Y: "y (pixels)"}
	if c.Along == "y" {
		axes.X, axes.Y = axes.Y, axes.X
	}
	const points = 100
	curve := plot.Trace{Name: "fit", Style: plot.Line}
	for i := range points + 1 {
		along := c.From + (c.To-c.From)*float64(i)/points
		curve.X, curve.Y = append(curve.X, along), append(curve.Y, c.At(along))
	}
	if len(ridge) == 0 {
		curve.Name = ""
		b.draw(s, axes.Title, plot.Graph(axes, curve), "The saved curve, over the stretch in which it was measured.")
		return
	}
	measured, residuals := plot.Trace{Name: "measured", Style: plot.Apart}, []float64(nil)
	for _, p := range ridge {
		if c.Along == "y" {
			p.X, p.Y = p.Y, p.X
		}
		measured.X, measured.Y, measured.Errors = append(measured.X, p.X), append(measured.Y, p.Y), append(measured.Errors, p.Error)
		residuals = append(residuals, p.Y-c.At(p.X))
	}
	b.draw(s, axes.Title, plot.Graph(axes, measured, curve), "The photons are projected along this curve.")
	axes.Title, axes.Y, measured.Name, measured.Y = "Distance from the curve", "measured less fitted (pixels)", "", residuals
	b.draw(s, axes.Title, plot.Graph(axes, measured).WithLevel(0), "A pattern here would widen the profile.")
}

// binsNear returns the centres of the bins within so many FWHM of the feature, and the first of those bins.
func binsNear(p *profile.Profile, widths float64) (x []float64, first int) {
	for bin := range p.Bins.Count {
		if centre := p.Bins.Centre(bin); p.Spread == nil || math.Abs(centre-p.Position) <= max(widths*p.FWHM, 4*p.Bins.Width) {
			x, first = append(x, centre), bin-len(x)
		}
	}
	return x, first
}

// straightened returns a line's counts against the position, or against the energy loss if that is known.
func straightened(p *profile.Profile, name string, counts []float64) (label string, s plot.Series) {
	s = plot.Series{Name: name, Lo: p.Bins.First, Hi: p.Bins.First + float64(p.Bins.Count)*p.Bins.Width, Values: counts}
	if p.Dispersion == 0 {
		return acrossCurve, s
	}
	s.Lo, s.Hi = p.Loss(s.Lo), p.Loss(s.Hi)
	return "energy loss", s
}

func (b *builder) drawLine(s *Section, p *profile.Profile) {
	label, series := straightened(p, "", p.Counts)
	axes := plot.Axes{Title: "Straightened spectrum", X: label, Y: "photons per " + rounded(p.Bins.Width) + " pixel"}
	b.draw(s, axes.Title, plot.Counts(axes, series), "Bins that the sensor covers only in part are scaled up.")
	if p.Spread != nil {
		x, first := binsNear(p, 4)
		measured := traceOf("measured", x, func(i int) reading { return reading{p.Counts[first+i], p.Errors[first+i]} })
		measured.Style, axes.Title, axes.X = plot.Apart, "The line and its fit", acrossCurve
		b.draw(s, axes.Title, plot.Graph(axes, measured).WithLevel(0).WithFits(plot.Trace{Name: "fit", X: p.Fit.Positions, Y: p.Fit.Counts}),
			fmt.Sprintf("The fit has a reduced χ² of %.2f.%s", p.Fit.ChiSquare, meansOf(len(x), "bin")))
	}
	rows := [][]string{{"Position (pixels)", "FWHM (pixels)", "Photons"}}
	if p.Dispersion != 0 {
		rows[0] = append(rows[0], "Energy loss", "FWHM in energy")
	}
	for _, peak := range p.Peaks[:min(len(p.Peaks), maxRows)] {
		position, fwhm := reading{peak.Position, peak.PositionError}, reading{peak.FWHM, peak.FWHMError}
		row := []string{position.String(), fwhm.String(), reading{peak.Photons, peak.PhotonsError}.String()}
		if scale := math.Abs(p.Dispersion); scale != 0 {
			row = append(row, reading{p.Loss(position.value), scale * position.err}.String(), fwhm.per(1/scale).String())
		}
		rows = append(rows, row)
	}
	if len(rows) > 1 {
		s.AddRows("Peaks", rows, "The errors are standard deviations."+onlyFirst(maxRows, len(p.Peaks), "peak"))
	}
}

func transferOf(name string, t *profile.Transfer) plot.Trace {
	return traceOf(name, t.Frequencies, func(i int) reading { return reading{t.MTF[i], t.MTFErrors[i]} })
}

var transferAxes = plot.Axes{Title: "Modulation transfer function", X: "frequency (cycles per pixel)", Y: "MTF"}

func (b *builder) drawEdge(s *Section, p *profile.Profile) {
	s.AddFact("10% to 90%", "%v pixel", reading{p.Rise, p.RiseError})
	for i, frequency := range []*float64{p.MTF50, p.MTF10} {
		if frequency != nil {
			s.AddFact([]string{"MTF50", "MTF10"}[i], "%.3g cycles per pixel", *frequency)
		}
	}
	x, first := binsNear(p, 6)
	measured := traceOf("measured", x, func(i int) reading { return reading{p.ESF[first+i], p.ESFErrors[first+i]} })
	measured.Style = plot.Apart
	axes := plot.Axes{Title: "Edge spread function", X: acrossCurve, Y: "share of the step"}
	b.draw(s, axes.Title, plot.Graph(axes, measured).WithFits(plot.Trace{Name: "fit", X: x, Y: p.FittedESF[first:][:len(x)]}),
		"It is 0 on the dark side and 1 on the bright side."+meansOf(len(x), "bin"))
	axes.Title, axes.Y = "Line spread function", "per pixel"
	b.draw(s, axes.Title, plot.Graph(axes, plot.Trace{X: x, Y: p.LSF[first:][:len(x)], Style: plot.Line}), "The derivative of the fit, with an area of 1.")
	b.draw(s, transferAxes.Title, plot.Graph(transferAxes, transferOf("", p.Transfer)).WithLevel(0), "Whole pixels resolve up to 0.5 cycles per pixel.")
}

func (b *builder) drawGroupProfiles(s *Section, p *profile.Profile, d *design) {
	axes := plot.Axes{Title: "Spectrum of each group", Y: "photons per frame and " + rounded(p.Bins.Width) + " pixel"}
	var spectra []plot.Series
	var transfers []plot.Trace
	shown := spaced(len(d.Groups), plot.MostTraces)
	for _, g := range shown {
		var series plot.Series
		axes.X, series = straightened(p, d.name(g), perFrame(p.PerGroup[g].Counts, d.Groups[g].Frames))
		if spectra = append(spectra, series); p.PerGroup[g].Transfer != nil {
			transfers = append(transfers, transferOf(d.name(g), p.PerGroup[g].Transfer))
		}
	}
	if p.Transfer != nil {
		b.draw(s, "MTF of each group", plot.Graph(transferAxes, transfers...).WithLevel(0).Titled("MTF of each group"), "Of the groups that show the edge."+someGroups(d, len(shown)))
	} else {
		b.draw(s, axes.Title, plot.Counts(axes, spectra...), "For one frame, so that groups of unequal length compare."+someGroups(d, len(shown)))
		b.drawLineChanges(s, p, d, axes, spectra[0])
	}

	b.drawCurves(s, d, curves{title: "Photons", quantity: "photons per frame", noun: "result", names: []string{"photons"}, errors: countingErrors,
		at: func(g, _ int) reading { return counted(float64(p.PerGroup[g].Photons), d.Groups[g].Frames) }})
	for i, name := range []string{"Position", "FWHM"} {
		b.drawCurves(s, d, curves{title: name, quantity: "pixels", noun: "result", names: []string{name}, hasNoZero: i == 0,
			errors: "The errors are those of each group's fit.",
			at: func(g, _ int) reading {
				if spread := p.PerGroup[g].Spread; spread != nil {
					return []reading{{spread.Position, spread.PositionError}, {spread.FWHM, spread.FWHMError}}[i]
				}
				return unknown
			}})
	}
}

// drawLineChanges shows how a spectrum differs between the groups, over the range of one.
func (b *builder) drawLineChanges(s *Section, p *profile.Profile, d *design, axes plot.Axes, one plot.Series) {
	if axes.Title = "Spectrum: on minus off"; d.sides != nil {
		b.drawDifference(s, d, axes, hist.Axis{Bins: p.Bins.Count, Lo: one.Lo, Hi: one.Hi}, func(side, bin int) (sum reading) {
			for g, projection := range p.PerGroup {
				if d.sideOf[g] == side && projection.Raw[bin] > 0 {
					sum = reading{sum.value + projection.Counts[bin], math.Hypot(sum.err, projection.Errors[bin])}
				}
			}
			return sum
		})
	}
	if axes.Title, axes.X = "Spectra of all groups", acrossCurve; len(d.Groups) > plot.MostTraces {
		sheet := newSheet(len(d.Groups), p.Bins.Count)
		for g, projection := range p.PerGroup {
			for bin, count := range projection.Counts {
				sheet.add(g, bin, count/float64(d.Groups[g].Frames))
			}
		}
		b.drawSheet(s, sheet, axes, axes.Y, p.Bins.First, p.Bins.First+float64(p.Bins.Count)*p.Bins.Width)
	}
}
