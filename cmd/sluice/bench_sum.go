package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/bench"
)

func (*benchCommand) sum(ctx context.Context, c *console, o bench.Options) error {
	if !c.json {
		o.Measured = func(r bench.Result) {
			c.endProgress()
			c.Notef("%s: %s frames/s", strings.TrimSuffix(fmt.Sprintf("%s, %s", r.Case, r.Device), ", "), words.Grouped(int(r.FramesPerSecond)))
		}
	}
	o.Started("making the standard run")
	results, err := bench.Sum(ctx, o)
	if err != nil {
		return err
	}
	return c.print(benchSumReport{benchReport{bench.ThisMachine(), results}})
}

type benchSumReport struct{ benchReport }

func (r benchSumReport) WriteText(w io.Writer) {
	r.benchReport.WriteText(w)
	fmt.Fprintln(w)
	for _, x := range r.Results {
		if x.Case == "raw" {
			fmt.Fprintf(w, "A sum of %s runs at %.0f%% of the rate of reading alone.\n", words.CountOf(x.Frames, "raw frame"), 100*x.FloorShare)
		} else if x.Groups > 0 {
			fmt.Fprintf(w, "In %s of %s each (%s), it takes %.2f times as long as in one.\n",
				words.CountOf(x.Groups, "group"), words.CountOf(x.Frames/x.Groups, "frame"), strings.TrimPrefix(x.Case, "raw, "), 1/x.FloorShare)
		}
	}
	fmt.Fprintln(w, "These times leave out writing the sums to a file.")
}
