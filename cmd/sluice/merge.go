package main

import (
	"context"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/batch/shard"
)

type mergeCommand struct {
	Parts []string    `arg:"" name:"part" sep:"none" help:"Files of clusters or histograms, in any order, or a job's folder of parts."`
	Out   outputFlags `embed:"" set:"output=The file to write: clusters as .clust, .parquet, .npy or .h5, or a histogram as .npy."`
}

type mergeReport struct {
	Output string      `json:"output"`
	Kind   format.Kind `json:"kind"`
	Parts  []string    `json:"parts"`
}

func (m *mergeCommand) Run(ctx context.Context, c *console) error {
	set, err := shard.Open(m.Parts)
	if err != nil {
		return err
	}
	progress := func(steps int) func(int) { return c.progress("merging", steps) }
	finish := func() mergeReport {
		c.warn(set.Warnings...)
		return mergeReport{m.Out.Output, set.Kind(), set.Paths()}
	}
	if set.Kind() == format.Histogram {
		merged, err := set.MergeHistograms(ctx, m.Out.Output, m.Out.Force, progress)
		if err != nil {
			return err
		}
		return c.print(mergedHistogram{finish(), merged})
	}
	merged, err := set.MergeClusters(ctx, m.Out.Output, m.Out.Force, progress)
	if err != nil {
		return err
	}
	return c.print(mergedClusters{finish(), merged})
}

type mergedHistogram struct {
	mergeReport
	hist.Description
}

func (r mergedHistogram) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Merged %s: %s from %s, in %s for %v pixels.\n",
		words.Count(len(r.Parts), "part"), countOf(r.InRange, "count"), countOf(r.Frames, "frame"), countOf(r.Bins, "bin"), r.Shape)
	writeWritten(w, r.Output)
}

type mergedClusters struct {
	mergeReport
	shard.Merged
}

func (r mergedClusters) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Merged %s: %s of %v in %s of %v.\n",
		words.Count(len(r.Parts), "part"), countOf(r.Clusters, "cluster"), r.Layout, countOf(r.Frames, "frame"), r.Shape)
	writeOutcome(w, r.Outcome)
	writeWritten(w, r.Output)
}
