package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/peaks"
)

// fitted is a spectrum with its peaks.
type fitted struct {
	hist.Axis
	name   string
	counts []float64
	peaks  []peaks.Peak
}

func fitSpectrum(name string, axis hist.Axis, counts []float64, o peaks.Options) fitted {
	return fitted{axis, name, counts, peaks.Find(counts, axis.Lo, axis.Hi, o)}
}

func (f fitted) width() float64         { return (f.Hi - f.Lo) / float64(f.Bins) }
func (f fitted) centre(bin int) float64 { return f.Lo + (float64(bin)+0.5)*f.width() }

func (f fitted) series() plot.Series {
	return plot.Series{Name: f.name, Lo: f.Lo, Hi: f.Hi, Values: f.counts}
}

// fits returns the models, each once, and the first of them with a name.
func (f fitted) fits() (traces []plot.Trace) {
	var seen []*peaks.Fit
	for _, p := range f.peaks {
		if slices.Contains(seen, p.Fit) {
			continue
		}
		x := make([]float64, len(p.Fit.Counts))
		for i := range x {
			x[i] = f.centre(p.Fit.First + i)
		}
		seen, traces = append(seen, p.Fit), append(traces, traceOf("", x, func(i int) reading { return reading{value: p.Fit.Counts[i]} }))
	}
	if len(traces) > 0 {
		traces[0].Name = "fit"
	}
	return traces
}

// strongest returns at most so many peaks with the most counts, in ascending order and without the noise.
func strongest(all []peaks.Peak, most int) []peaks.Peak {
	some := slices.DeleteFunc(slices.Clone(all), func(p peaks.Peak) bool { return p.Noise })
	slices.SortStableFunc(some, func(a, b peaks.Peak) int { return cmp.Compare(b.Counts, a.Counts) })
	some = some[:min(len(some), most)]
	slices.SortFunc(some, func(a, b peaks.Peak) int { return cmp.Compare(a.Position, b.Position) })
	return some
}

// drawLone shows the spectrum in which the peaks of a list of photons were sought.
func (b *builder) drawLone(s *Section, axes plot.Axes, lone fitted) {
	axes.Title = "Spectrum of lone photons"
	b.draw(s, axes.Title, plot.Counts(axes, lone.series()).WithFits(lone.fits()...),
		"The peaks are those of these photons. The energies of the others, which overlap or lie at the sensor's edge, were fitted, and crowd at their mean.")
}

// addPeaks lists the peaks of spectra, of which there may be more than are given.
func (s *Section) addPeaks(title, noun, unit string, spectra []fitted, all int) {
	head := []string{"Position (" + unit + ")", "FWHM (" + unit + ")", "Counts", ""}
	rows := [][]string{slices.Insert(head, 0, noun)}
	for _, f := range spectra {
		for _, p := range f.peaks {
			row := []string{f.name, peaks.WithError(p.Position, p.PositionError), peaks.WithError(p.FWHM, p.FWHMError), words.Grouped(int64(math.Round(p.Counts))), ""}
			if p.Noise {
				row[len(row)-1] = "noise"
			}
			rows = append(rows, row)
		}
		if len(f.peaks) == 0 {
			rows = append(rows, []string{f.name, "no peak", "", "", ""})
		}
	}
	note := "The errors are standard deviations, and grow where the model fits badly."
	if all > len(spectra) {
		note += fmt.Sprintf(" It has %d of the %s spectra.", len(spectra), words.Grouped(all))
	}
	if more := len(rows) - 1 - maxRows; more > 0 {
		rows, note = rows[:1+maxRows], note+fmt.Sprintf(" There are %s.", words.CountOf(more, "more row"))
	}
	for i := 0; noun == "" && i < len(rows); i++ {
		rows[i] = rows[i][1:]
	}
	s.AddRows(title, rows, note)
}

// drawDifference draws on minus off for one frame, from each side's counts and their variances in equal bins.
func (b *builder) drawDifference(s *Section, d *design, axes plot.Axes, bins hist.Axis, at func(side, bin int) reading) {
	const most = 100 // so that a point has enough counts to tell
	each, frames := (bins.Bins+most-1)/most, [2]float64{float64(d.framesOn(off)), float64(d.framesOn(on))}
	t := plot.Trace{}
	for first := 0; first < bins.Bins; first += each {
		var sides [2]average
		end := min(first+each, bins.Bins)
		for bin := first; bin < end; bin++ {
			for side := range sides {
				sides[side].add(at(side, bin).per(frames[side]), 1)
			}
		}
		r := sides[on].reading().minus(sides[off].reading())
		t.X, t.Y, t.Errors = append(t.X, (bins.Edge(first)+bins.Edge(end))/2), append(t.Y, r.value), append(t.Errors, r.err)
	}
	caption := d.difference() + allSteps(d) + ", with the errors of counting."
	if each > 1 {
		caption += fmt.Sprintf(" A point is the mean of %d bins.", each)
	}
	b.draw(s, axes.Title, plot.Graph(axes, t).WithLevel(0), caption)
}

// perFrame returns counts for one of so many frames.
func perFrame(counts []float64, frames int64) []float64 {
	scaled := make([]float64, len(counts))
	for i, count := range counts {
		scaled[i] = count / float64(frames)
	}
	return scaled
}
