package job

import (
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/words"
)

type histogramReport struct {
	Path string      `json:"path"`
	Kind format.Kind `json:"kind"`
	hist.Description
}

func (cmd *Info) describeHistogram() (Report, error) {
	d, err := format.DescribeHistogram(cmd.File)
	if err != nil {
		return nil, err
	}
	return histogramReport{cmd.File, format.Histogram, d}, nil
}

func (r histogramReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "%s: histogram (%s)\n", r.Path, r.Quantity)
	WriteField(w, "shape", "%v", r.Shape)
	WriteField(w, "bins", "%d over %.8g:%.8g", r.Bins, r.Lo, r.Hi)
	WriteField(w, "frames", "%s", words.Grouped(r.Frames))
	WriteField(w, "values", "%s", Counted([]Tally{
		{r.InRange, "in range"}, {r.Below, "below"}, {r.Above, "above"}, {r.Absent, "absent or NaN"}, {r.Infinite, "infinite"}, {r.Masked, "masked"},
	}))
}
