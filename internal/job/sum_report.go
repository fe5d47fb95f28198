package job

import (
	"cmp"
	"fmt"
	"io"
	"math"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/seriescsv"
	"github.com/sluice-xray/sluice/internal/format/sumfile"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/sum"
)

// SumOutcome is what a sum met, which its files keep as their summary.
type SumOutcome struct {
	FramesRead int `json:"frames_read"` // with those in no group
	frame.Losses
	MaskedPixels       int                   `json:"masked_pixels"`
	Absent             *energy.NaNs          `json:"absent,omitempty"`               // by cause, if a pedestal was subtracted
	SwitchedValues     int64                 `json:"switched_values,omitempty"`      // in G1 or G2
	SaturatedInRegions int64                 `json:"saturated_in_regions,omitempty"` // once for each region that has the pixel
	PulsedFrames       int                   `json:"pulsed_frames,omitempty"`
	Corrections        *pedestal.Corrections `json:"corrections,omitempty"`
	Counted            []windowTotals        `json:"counted,omitempty"` // of photons and clusters
}

// windowTotals says what became of the photons of all frames that were read.
type windowTotals struct {
	Window   string `json:"energy_window,omitempty"`
	Inside   int64  `json:"inside"`
	Outside  int64  `json:"outside"`
	OnMasked int64  `json:"masked"`
}

// SumReport says what was added up.
type SumReport struct {
	Output     string `json:"output,omitempty"`
	SeriesFile string `json:"series,omitempty"`
	sum.Description
	Mean    bool     `json:"mean"`
	Unit    string   `json:"unit"`
	Windows []string `json:"energy_windows,omitempty"`
	sumfile.Digest
	SumOutcome
	Imaging *imagingReport `json:"imaging,omitempty"` // how the photons of frames or clusters were resolved
	compute.Backend
	Timing

	// These are nil unless the front end keeps them.
	Sums   *sumfile.Contents `json:"-"`
	Series *seriescsv.Table  `json:"-"`

	results []*sum.Result
}

func (r *SumReport) files() []*string { return []*string{&r.Output, &r.SeriesFile} }

func quantityInWords(d sum.Description, unit string) string {
	switch {
	case d.Quantity == sum.Photons:
		return unit
	case unit != "":
		unit = " (in " + unit + ")"
	}
	return map[sum.Quantity]string{sum.Raw: "stored values", sum.Subtracted: "subtracted values", sum.Energy: "energies"}[d.Quantity] + unit
}

// WriteText implements Report.
func (r *SumReport) WriteText(w io.Writer) {
	verb := "Added"
	if r.Mean {
		verb = "Averaged"
	} else if r.Quantity == sum.Photons {
		verb = "Counted"
	}
	fmt.Fprintf(w, "%s the %s of %s of %v.\n", verb,
		quantityInWords(r.Description, r.Unit), words.CountOf(r.Frames, "frame"), r.Shape)
	writeGroups(w, r.List)
	r.writeRun(w, r.Backend)
	if r.Imaging != nil {
		r.Imaging.writePhotons(w)
	}
	for _, c := range r.Counted {
		fmt.Fprintf(w, "Counted %s%s; left out: %s.\n", words.Grouped(c.Inside), windowInWords(c.Window),
			cmp.Or(Counted([]Tally{{c.Outside, "outside the window"}, {c.OnMasked, "on masked or absent pixels"}}), "none"))
	}
	if r.Counted == nil || r.Imaging != nil || r.AbsentValues > 0 || r.MaskedPixels > 0 {
		fmt.Fprintf(w, "Left out: %s.\n", cmp.Or(Counted(append(lossTallies(r.Losses), Tally{int64(r.MaskedPixels), "masked pixels"},
			Tally{r.AbsentValues, "absent pixel values"}, Tally{r.SaturatedValues, "saturated ones among them"})), "nothing"))
	}
	if writeCorrections(w, r.Corrections); r.Corrections == nil && (r.Absent != nil || r.Quantity == sum.Subtracted) {
		fmt.Fprintln(w, "The pedestal stayed fixed.")
	}
	writeDigest(w, r.Description, r.Digest)
	WriteWritten(w, r.Output, r.SeriesFile)
	r.writeExplanation(w)
}

func windowInWords(window string) string {
	if window == "" {
		return ""
	}
	return " in the window " + window
}

// writeDigest gives the first few lines of the regions' values.
func writeDigest(w io.Writer, d sum.Description, digest sumfile.Digest) {
	const mostLines = 12
	names := map[uint64]string{}
	for _, r := range sumfile.LayoutOf(d, sumfile.Facts{}).Regions {
		if names[r.Number] = "Region " + r.Name; r.Name == "sensor" {
			names[r.Number] = "The sensor"
		}
	}
	for i := 0; len(digest.Values) <= mostLines && i < len(digest.Values); i++ {
		v, group := digest.Values[i], ""
		if v.Group != nil {
			group = " at " + shownValue(v.Group)
		}
		value := withError(v.Value, v.Error)
		if v.Saturated > 0 && v.Value != nil {
			value = fmt.Sprintf("at least %s, without %s", value, words.CountOf(v.Saturated, "saturated value"))
		}
		fmt.Fprintf(w, "%s%s%s: %s.\n", names[v.Region], windowInWords(v.Window), group, value)
	}
	for _, c := range digest.Comparisons[:min(len(digest.Comparisons), mostLines)] {
		fmt.Fprintf(w, "%s%s, %s minus %s: %s in a frame, and a ratio of %s.\n", names[c.Region], windowInWords(c.Window),
			shownValue(c.On), shownValue(c.Off), withError(c.Difference, c.DifferenceError), withError(c.Ratio, c.RatioError))
	}
	if len(digest.Values) > mostLines || len(digest.Comparisons) > mostLines {
		fmt.Fprintf(w, "The JSON has all %s.\n", words.CountOf(len(digest.Values), "value"))
	}
}

// withError gives a value to the second digit of its error.
func withError(value, valueError *float64) string {
	switch {
	case value == nil:
		return "unknown"
	case valueError == nil || *valueError == 0:
		return fmt.Sprintf("%.10g", *value)
	}
	decimals := min(max(0, 1-int(math.Floor(math.Log10(*valueError)))), 12)
	return fmt.Sprintf("%.*f ± %.*f", decimals, *value, decimals, *valueError)
}
