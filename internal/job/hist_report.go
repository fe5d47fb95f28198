package job

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/peaks"
	"github.com/sluice-xray/sluice/pedestal"
)

// HistReport says what was counted.
type HistReport struct {
	Output string `json:"output,omitempty"`
	hist.Description
	hist.Peaks
	InRangeShare float64               `json:"in_range_share"` // of the values that are numbers
	Corrections  *pedestal.Corrections `json:"corrections,omitempty"`
	Readout      *readoutReport        `json:"readout,omitempty"`
	// Measured is only for a front end that takes the counts, and may save them.
	Measured *hist.Spectra `json:"measured_spectra,omitzero"`
	compute.Backend
	Timing

	ofPhotons bool
}

func (h *Hist) report(r *run, d hist.Description, backend compute.Backend) *HistReport {
	numbers := d.InRange + d.Below + d.Above
	if d.InRange == 0 {
		r.warnf("%s is empty: of %s, none lies in %v:%v", cmp.Or(h.Output, "the histogram"), words.Count(numbers, "value"), d.Lo, d.Hi)
	}
	report := &HistReport{Output: h.Output, Description: d, InRangeShare: float64(d.InRange) / float64(max(1, numbers)), Backend: backend}
	if r.out.Values != nil {
		report.Measured = d.Measured
	}
	return report
}

// WriteText implements Report.
func (r *HistReport) WriteText(w io.Writer) {
	what := map[hist.Quantity]string{hist.Raw: "raw values", hist.Subtracted: "values less the pedestal", hist.Sums: "cluster sums"}[r.Quantity]
	if r.ofPhotons {
		what = "photon energies"
	} else if r.Quantity != hist.Sums && (r.GainApplied || r.Quantity == hist.Raw && r.Unit == hist.KeV) {
		what = "energies"
	}
	where := fmt.Sprintf("%v pixels", r.Shape)
	if len(r.Regions) > 1 || len(r.Regions) == 1 && r.Regions[0].Name != "sensor" {
		where = words.CountOf(len(r.Regions), "region")
	} else if r.Pixels() == 1 {
		where = "the whole sensor"
	}
	fmt.Fprintf(w, "Counted the %s of %s into %s over %.8g:%.8g%s, for %s; %.2f%% lie in that range.\n",
		what, words.CountOf(r.Frames, "frame"), words.CountOf(r.Bins, "bin"), r.Lo, r.Hi, strings.TrimRight(" "+shownUnit(r.Unit), " "), where, 100*r.InRangeShare)
	writeGroups(w, r.List)
	r.writeRun(w, r.Backend)
	r.Readout.write(w)
	fmt.Fprintf(w, "Values left out: %s.\n", cmp.Or(Counted([]Tally{
		{r.Below, "below the range"}, {r.Above, "above the range"}, {r.Absent, "absent or NaN"}, {r.Infinite, "infinite"}, {r.Masked, "masked"},
		{r.NoGain, "without a gain"}, {r.Elsewhere, "in no region"},
	}), "nothing"))
	writeCorrections(w, r.Corrections)
	writePeaks(w, r.Description, r.Peaks)
	WriteWritten(w, r.Output)
	r.writeExplanation(w)
}

// shownUnit keeps a unit such as 0.1 keV apart from the number before it.
func shownUnit(unit string) string {
	if strings.Contains(unit, " ") {
		return "× " + unit
	}
	return unit
}

// writePeaks gives all peaks of the whole histogram, and the strongest line of a few regions or groups.
func writePeaks(w io.Writer, d hist.Description, p hist.Peaks) {
	const mostLines = 8
	unit := shownUnit(d.Unit)
	if p.OfLone && len(p.All) > 0 {
		fmt.Fprintln(w, "The peaks are those of the lone photons, since the others have fitted energies.")
	}
	for _, peak := range p.All {
		fmt.Fprintf(w, "Peak at %s.\n", peak.Text(unit))
	}
	each := func(noun string, count int, found [][]peaks.Peak, name func(int) string) {
		switch {
		case count < 2 || len(p.All) == 0:
		case found == nil:
			fmt.Fprintf(w, "The %s are too many to look for the peaks of each.\n", words.CountOf(count, noun))
		case count > mostLines:
			fmt.Fprintf(w, "The JSON has the peaks of each %s.\n", noun)
		default:
			for i, own := range found {
				fmt.Fprintf(w, "  In %s %s: %s.\n", noun, name(i), strongest(own, unit))
			}
		}
	}
	each("region", len(d.Regions), p.OfRegions, func(i int) string { return d.Regions[i].Name })
	each("group", len(d.Groups), p.OfGroups, func(i int) string { return shownValue(d.Groups[i].Value) })
}

// strongest takes the noise peak only if there is no other.
func strongest(found []peaks.Peak, unit string) string {
	if lines := slices.DeleteFunc(slices.Clone(found), func(p peaks.Peak) bool { return p.Noise }); len(lines) > 0 {
		found = lines
	} else if len(found) == 0 {
		return "no peak"
	}
	return slices.MaxFunc(found, func(a, b peaks.Peak) int { return cmp.Compare(a.Counts, b.Counts) }).Text(unit)
}
