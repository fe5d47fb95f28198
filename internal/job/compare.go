package job

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/job/compare"
)

// Compare finds the differences between two files of clusters.
type Compare struct {
	A         string  `json:"a" arg:"" help:"A file of clusters."`
	B         string  `json:"b" arg:"" help:"Another."`
	Tolerance float64 `json:"tolerance" placeholder:"ADU" help:"The largest difference in a cell that counts as none (default: 0)."`
	Pair      string  `json:"pair" enum:"number,position" default:"number" help:"What matches the frames of the two files."`
	List      uint    `json:"list" default:"10" placeholder:"N" help:"How many differences to list (default: 10)."`
	Output    string  `json:"output" short:"o" placeholder:"PLOT.png" help:"Draw the two spectra and their ratio."`
	Force     bool    `json:"force" help:"Replace outputs that exist."`

	OnlyClusters `group:"Reading clusters"`
	Selection    `group:"Choosing clusters"`
}

// Check implements Job.
func (cmd *Compare) Check() error {
	switch {
	case !(cmd.Tolerance >= 0):
		return Usagef("%w is at least 0, not %v", named("tolerance"), cmd.Tolerance)
	case cmd.Pair != "number" && cmd.Pair != "position":
		return Usagef("%w is number or position, not %q", named("pair"), cmd.Pair)
	}
	return cmp.Or(cmd.checkSelection(), output.CheckName(cmd.Output, "a plot", ".png"))
}

// Run implements Job.
func (cmd *Compare) Run(ctx context.Context, env Env, in Inputs, out Outputs) (Report, error) {
	r := begin(env, in, out, cmd.Force)
	defer r.close()
	reading, err := r.selecting(cmd.ClusterReading, cmd.Dtype, cmd.Selection)
	if err != nil {
		return nil, err
	}
	a, b, err := compare.Open(cmd.A, cmd.B, reading)
	if err != nil {
		return nil, notClusters(cmd.A, notClusters(cmd.B, err))
	}
	for _, file := range []*format.ClusterReader{a, b} {
		r.keep(file)
		r.protect(file.Info().Files...)
		r.warn(file.Info().Warnings...)
	}
	plot, err := r.create(cmd.Output)
	if err != nil {
		return nil, err
	}
	result, err := compare.Files(ctx, a, b, compare.Options{
		Tolerance: cmd.Tolerance, ByPosition: cmd.Pair == "position", Examples: int(min(cmd.List, math.MaxInt)),
		Spectra: plot != nil, Progress: env.Progress("comparing", a.Info().Frames),
	})
	if err != nil {
		return nil, err
	}
	r.warn(result.Warnings...)
	report := compareReport{Result: result, Plot: cmd.Output}
	if plot != nil {
		if err := result.WritePlot(plot); err != nil {
			return nil, err
		}
		if err := output.Commit(plot); err != nil {
			return nil, err
		}
		report.OutsidePlot = result.Spectra.Outside
	}
	return report, nil
}

type compareReport struct {
	compare.Result
	Plot        string `json:"output,omitempty"`
	OutsidePlot int64  `json:"outside_plot,omitempty"`
}

func (r compareReport) WriteText(w io.Writer) {
	for i, s := range []compare.Side{r.A, r.B} {
		fmt.Fprintf(w, "%c: %s, %s of %v in %s", 'A'+i, s.Path, words.CountOf(s.Clusters, "cluster"), s.Layout, words.CountOf(s.Frames, "frame"))
		if s.UnpairedFrames > 0 {
			fmt.Fprintf(w, ", %s of which the other file lacks", words.Grouped(s.UnpairedFrames))
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w)
	WriteField(w, "in both", "%s", words.Grouped(r.Matched))
	WriteField(w, "only in A", "%s", share(r.OnlyInA, r.A.Clusters))
	WriteField(w, "only in B", "%s", share(r.OnlyInB, r.B.Clusters))
	WriteField(w, "values differ", "%s; the largest difference in a cell is %.6g", share(r.ValuesDiffer, r.Matched), r.MaxDifference)
	fmt.Fprintln(w)
	if r.Identical {
		fmt.Fprintln(w, "The files hold the same clusters.")
	}
	kinds := map[string]string{compare.OnlyInA: "only in A", compare.OnlyInB: "only in B", compare.Values: "values differ"}
	for _, d := range r.Examples {
		fmt.Fprintf(w, "frame %d, x %d, y %d: %s\n", d.Frame, d.X, d.Y, kinds[d.Kind])
	}
	if more := r.OnlyInA + r.OnlyInB + r.ValuesDiffer - int64(len(r.Examples)); more > 0 {
		fmt.Fprintf(w, "%s; %s shows N\n", words.CountOf(more, "more difference"), option.Flags(option.With("list", "N")))
	}
	if r.Plot != "" {
		fmt.Fprintf(w, "Wrote %s; %s %s outside its range.\n", r.Plot, words.CountOf(r.OutsidePlot, "cluster"), words.Pick(r.OutsidePlot, "lies", "lie"))
	}
}

func share(part, whole int64) string {
	if part == 0 {
		return "0"
	}
	return fmt.Sprintf("%s (%.3g%%)", words.Grouped(part), 100*float64(part)/float64(whole))
}
