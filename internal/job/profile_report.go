package job

import (
	"cmp"
	"fmt"
	"io"
	"math"

	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/peaks"
	"github.com/sluice-xray/sluice/profile"
)

// ProfileReport says what a line or an edge showed.
type ProfileReport struct {
	*profile.Profile
	Output     string `json:"output,omitempty"`
	CurveFrom  string `json:"curve_from,omitempty"`
	CurveSaved string `json:"curve_file,omitempty"`
}

// WriteText implements Report.
func (r *ProfileReport) WriteText(w io.Writer) {
	along := fmt.Sprintf("the %s that runs along %s from %.0f to %.0f", r.Of, r.Along, r.From, r.To)
	if r.CurveFrom != "" {
		along = "the curve of " + r.CurveFrom
	}
	fmt.Fprintf(w, "Projected %s onto %s of %.4g pixel, across %s.\n", words.CountOf(r.Photons, "photon"), words.CountOf(r.Bins.Count, "bin"), r.Bins.Width, along)
	WriteField(w, "Tilt", "%s°", peaks.WithError(r.Tilt, r.TiltError))
	WriteField(w, "Curvature", "%s per pixel", peaks.WithError(r.Curvature, r.CurvatureError))
	if r.Spread != nil {
		WriteField(w, "Position", "%s", peaks.WithError(r.Position, r.PositionError))
		WriteField(w, "FWHM", "%s pixel%s%s", peaks.WithError(r.FWHM, r.FWHMError), r.inEnergy(", or %s in energy", r.FWHM*math.Abs(r.Dispersion), r.FWHMError),
			map[profile.Basis]string{profile.FromLone: ", from the lone photons", profile.FromCrowds: ", from the centres of crowds of photons"}[r.FWHMFrom])
	}
	if r.Transfer != nil {
		r.writeTransfer(w)
	}
	r.writePeaks(w)
	writeGroups(w, r.List)
	l := r.LeftOut
	beyond := map[profile.Feature]string{profile.Line: "photons in the sensor's corners", profile.Edge: "photons away from the edge"}[r.Of]
	fmt.Fprintf(w, "Left out: %s.\n", cmp.Or(Counted([]Tally{{l.Ungrouped, "photons in no group"}, {l.NotChosen, "photons that were not chosen"},
		{l.OutsideRegion, "photons outside the region"}, {l.Masked, "photons in masked pixels"}, {int64(r.HotPixels), "hot pixels"}, {l.InHotSpots, "their photons"}, {l.BeyondBins, beyond}}), "nothing"))
	WriteWritten(w, r.Output, r.CurveSaved)
}

// inEnergy is empty without a dispersion. The error is in pixels.
func (r *ProfileReport) inEnergy(format string, energy, err float64) string {
	if r.Dispersion == 0 {
		return ""
	}
	return fmt.Sprintf(format, peaks.WithError(energy, err*math.Abs(r.Dispersion)))
}

func (r *ProfileReport) writeTransfer(w io.Writer) {
	WriteField(w, "10% to 90%", "%s pixel", peaks.WithError(r.Rise, r.RiseError))
	WriteField(w, "Dark side", "%.1f%% of the bright side", 100*r.DarkShare)
	for i, frequency := range r.Frequencies {
		if frequency == 0.5 || frequency == 1 || frequency == 2 {
			WriteField(w, fmt.Sprint("MTF at ", frequency), "%s", peaks.WithError(r.MTF[i], max(r.MTFErrors[i], 1e-4)))
		}
	}
	for i, frequency := range []*float64{r.MTF50, r.MTF10} {
		text := "beyond what the bins show"
		if frequency != nil {
			text = fmt.Sprintf("%.3g cycles per pixel", *frequency)
		}
		WriteField(w, [...]string{"MTF50", "MTF10"}[i], "%s", text)
	}
}

func (r *ProfileReport) writePeaks(w io.Writer) {
	const most = 20
	if r.Of == profile.Line && r.Spread == nil && len(r.Peaks) == 0 {
		fmt.Fprintln(w, "The spectrum has no peak.")
	}
	for _, p := range r.Peaks[:min(len(r.Peaks), most)] {
		WriteField(w, "Peak", "at %s%s, FWHM %s pixel, %s", peaks.WithError(p.Position, p.PositionError), r.inEnergy(" (a loss of %s)", r.Loss(p.Position), p.PositionError),
			peaks.WithError(p.FWHM, p.FWHMError), words.CountOf(int64(p.Photons), "photon"))
	}
	if len(r.Peaks) > most {
		fmt.Fprintf(w, "  The JSON has %s.\n", words.CountOf(len(r.Peaks)-most, "further peak"))
	}
}
