package job

import (
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/seriescsv"
	"github.com/sluice-xray/sluice/internal/format/sumfile"
)

// sumsInfo is a stack of frames that are sums, one for each group.
type sumsInfo struct {
	framesReport
	group.List
	Sums sumfile.Description `json:"sums"` // without the groups
}

func describeSums(path string, stack framesReport) (Report, error) {
	d, err := sumfile.Describe(path)
	if err != nil {
		return nil, err
	}
	r := sumsInfo{stack, d.List, d}
	r.Sums.List = group.List{}
	for name, stored := range d.Arrays {
		d.Arrays[name] = sumfile.Stored{Ending: stored.Ending}
	}
	return r, nil
}

func (r sumsInfo) WriteText(w io.Writer) {
	d := r.Sums
	fmt.Fprintf(w, "%s: %s of %s (%s)\n", r.Path, map[bool]string{false: "sums", true: "means"}[d.Mean], quantityInWords(d.Description, d.Unit), r.Format)
	WriteField(w, "shape", "%v %s", r.Shape, r.Dtype)
	WriteField(w, "frames added", "%s", words.Grouped(d.Frames))
	writeGroupFields(w, r.List)
	if len(d.Regions) > 0 {
		WriteField(w, "regions", "%s", words.Grouped(len(d.Regions)))
	}
	if absent := Counted([]Tally{{int64(d.MaskedPixels()), "masked pixels"}, {d.AbsentValues, "absent pixel values"}}); absent != "" {
		WriteField(w, "left out", "%s", absent)
	}
	if d.Arrays[sumfile.Present].Ending != "" {
		WriteField(w, "frames by pixel", "%s", sumfile.PathOf(r.Path, sumfile.Present))
	}
	writeDigest(w, d.Description, d.Digest)
	writeDescription(w, d.Settings, d.Summary)
}

func writeGroupFields(w io.Writer, l group.List) {
	if !l.IsGrouped() {
		return
	}
	const mostListed = 10
	var values, frames []string
	for _, g := range l.Groups[:min(len(l.Groups), mostListed)] {
		values, frames = append(values, shownValue(g.Value)), append(frames, fmt.Sprint(g.Frames))
	}
	WriteField(w, "groups", "%s by %q, with the columns %q", words.Grouped(len(l.Groups)), l.By, l.Columns)
	WriteField(w, "their values", "%s", listed(values, len(l.Groups) > mostListed))
	WriteField(w, "their frames", "%s", listed(frames, len(l.Groups) > mostListed))
	if l.LeftOut() > 0 {
		WriteField(w, "in no group", "%s", words.CountOf(l.LeftOut(), "frame"))
	}
}

type seriesInfo struct {
	Path string `json:"path"`
	seriescsv.Description
}

func (cmd *Info) describeSeries() (Report, error) {
	d, err := seriescsv.Describe(cmd.File)
	return seriesInfo{cmd.File, d}, err
}

func (r seriesInfo) WriteText(w io.Writer) {
	fmt.Fprintf(w, "%s: series (csv)\n", r.Path)
	WriteField(w, "rows", "%s for each of %s", words.Grouped(r.Cells()), words.CountOf(r.Points, map[bool]string{false: "frame", true: "group"}[r.IsGrouped()]))
	WriteField(w, "regions", "%s", words.Grouped(len(r.Regions)))
	writeGroupFields(w, r.List)
	writeDetails(w, map[string]any{"quantity": r.Quantity, "unit": r.Unit, "mean": r.Mean, "energy_windows": r.Windows, "cut_short": r.CutShort})
	writeDescription(w, r.Settings, r.Summary)
}
