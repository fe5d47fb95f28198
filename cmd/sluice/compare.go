package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/job/compare"
)

type compareCommand struct {
	A         string            `arg:"" help:"A file of clusters."`
	B         string            `arg:"" help:"Another."`
	Tolerance float64           `placeholder:"ADU" help:"The largest difference in a cell that counts as none (default: 0)."`
	Pair      string            `enum:"number,position" default:"number" help:"What matches the frames of the two files."`
	List      uint              `default:"10" placeholder:"N" help:"How many differences to list (default: 10)."`
	Output    string            `short:"o" placeholder:"PLOT.png" help:"Draw the two spectra and their ratio."`
	Force     bool              `help:"Replace outputs that exist."`
	Clusters  clusterInputFlags `embed:"" group:"Reading clusters"`
	Dtype     frame.Type        `placeholder:"TYPE" group:"Reading clusters" help:"The type of the values in a .clust file that has no JSON beside it."`
	Selection selectionFlags    `embed:"" group:"Choosing clusters"`
}

// Validate is called by the parser.
func (cmd *compareCommand) Validate() error {
	if cmd.Tolerance < 0 || math.IsNaN(cmd.Tolerance) {
		return fmt.Errorf("%w is at least 0, not %v", option.Named("tolerance"), cmd.Tolerance)
	}
	return output.CheckName(cmd.Output, "a plot", ".png")
}

func (cmd *compareCommand) Run(ctx context.Context, c *console) error {
	options, err := cmd.Clusters.clusterOptions(cmd.Dtype, cmd.Selection)
	if err != nil {
		return err
	}
	a, b, err := compare.Open(cmd.A, cmd.B, options)
	if err != nil {
		const advice = "sluice find makes clusters from them"
		return notClusters(cmd.A, notClusters(cmd.B, err, advice), advice)
	}
	defer a.Close()
	defer b.Close()
	c.warn(slices.Concat(a.Info().Warnings, b.Info().Warnings)...)
	var plot *output.File
	if cmd.Output != "" {
		policy := output.Policy{Force: cmd.Force, Inputs: slices.Concat(a.Info().Files, b.Info().Files)}
		if plot, err = policy.Create(cmd.Output); err != nil {
			return err
		}
		defer plot.Discard()
	}

	result, err := compare.Files(ctx, a, b, compare.Options{
		Tolerance: cmd.Tolerance, ByPosition: cmd.Pair == "position", Examples: int(min(cmd.List, math.MaxInt)),
		Spectra: plot != nil, Progress: c.progress("comparing", a.Info().Frames),
	})
	if err != nil {
		return err
	}
	c.warn(result.Warnings...)
	report := compareReport{Result: result, Plot: cmd.Output}
	if plot != nil {
		if err := result.WritePlot(plot); err != nil {
			return err
		}
		if err := output.Commit(plot); err != nil {
			return err
		}
		report.OutsidePlot = result.Spectra.Outside
	}
	return c.print(report)
}

type compareReport struct {
	compare.Result
	Plot        string `json:"output,omitempty"`
	OutsidePlot int64  `json:"outside_plot,omitempty"`
}

func (r compareReport) WriteText(w io.Writer) {
	for i, s := range []compare.Side{r.A, r.B} {
		fmt.Fprintf(w, "%c: %s, %s of %v in %s", 'A'+i, s.Path, countOf(s.Clusters, "cluster"), s.Layout, countOf(s.Frames, "frame"))
		if s.UnpairedFrames > 0 {
			fmt.Fprintf(w, ", %s of which the other file lacks", grouped(s.UnpairedFrames))
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w)
	writeField(w, "in both", "%s", grouped(r.Matched))
	writeField(w, "only in A", "%s", share(r.OnlyInA, r.A.Clusters))
	writeField(w, "only in B", "%s", share(r.OnlyInB, r.B.Clusters))
	writeField(w, "values differ", "%s; the largest difference in a cell is %.6g", share(r.ValuesDiffer, r.Matched), r.MaxDifference)
	fmt.Fprintln(w)
	if r.Identical {
		fmt.Fprintln(w, "The files hold the same clusters.")
	}
	kinds := map[string]string{compare.OnlyInA: "only in A", compare.OnlyInB: "only in B", compare.Values: "values differ"}
	for _, d := range r.Examples {
		fmt.Fprintf(w, "frame %d, x %d, y %d: %s\n", d.Frame, d.X, d.Y, kinds[d.Kind])
	}
	if more := r.OnlyInA + r.OnlyInB + r.ValuesDiffer - int64(len(r.Examples)); more > 0 {
		fmt.Fprintf(w, "%s; --list N shows N\n", countOf(more, "more difference"))
	}
	if r.Plot != "" {
		fmt.Fprintf(w, "Wrote %s; %s %s outside its range.\n", r.Plot, countOf(r.OutsidePlot, "cluster"), words.Pick(r.OutsidePlot, "lies", "lie"))
	}
}

func share(part, whole int64) string {
	if part == 0 {
		return "0"
	}
	return fmt.Sprintf("%s (%.3g%%)", grouped(part), 100*float64(part)/float64(whole))
}
