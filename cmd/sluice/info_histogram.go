package main

import (
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/hist"
)

type histogramReport struct {
	Path string      `json:"path"`
	Kind format.Kind `json:"kind"`
	hist.Description
}

func (cmd *infoCommand) describeHistogram(c *console) error {
	d, err := format.DescribeHistogram(cmd.File)
	if err != nil {
		return err
	}
	return c.print(histogramReport{cmd.File, format.Histogram, d})
}

func (r histogramReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "%s: histogram (%s)\n", r.Path, r.Quantity)
	writeField(w, "shape", "%v", r.Shape)
	writeField(w, "bins", "%d over %.8g:%.8g", r.Bins, r.Lo, r.Hi)
	writeField(w, "frames", "%s", grouped(r.Frames))
	writeField(w, "values", "%s", counted([]tally{
		{r.InRange, "in range"}, {r.Below, "below"}, {r.Above, "above"}, {r.Absent, "absent or NaN"}, {r.Infinite, "infinite"}, {r.Masked, "masked"},
	}))
}
