package job

import (
	"context"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/job/shard"
)

// Merge joins the parts that shards or whole runs gave.
type Merge struct {
	Parts   []string `json:"data" arg:"" name:"part" sep:"none" help:"Files of clusters, photons or histograms, or the outputs of jobs, in any order; or a job's folder of parts."`
	Writing `set:"output=The file to write, in any format that the parts' own command writes."`
}

// Check implements Job.
func (m *Merge) Check() error { return nil }

// Run implements Job.
func (m *Merge) Run(ctx context.Context, env Env, _ Inputs, _ Outputs) (Report, error) {
	if r, files := begin(env, Inputs{}, Outputs{}, m.Force), shard.Files(m.Parts); r.holdsPhotons(files) {
		return m.mergePhotons(ctx, r, files)
	}
	set, err := shard.Open(m.Parts)
	if err != nil {
		return nil, err
	}
	defer func() { env.Warn(set.Warnings...) }()
	r, progress := mergeReport{m.Output, set.Kind(), set.Paths()}, func(steps int) func(int) { return env.Progress("merging", steps) }
	switch r.Kind {
	case format.Histogram:
		merged, err := set.MergeHistograms(ctx, m.Output, m.Force, progress)
		return mergedHistogram{r, merged}, err
	case format.Clusters:
		merged, err := set.MergeClusters(ctx, m.Output, m.Force, progress)
		return mergedClusters{r, merged}, err
	case format.Frames:
		return r, set.MergeFrames(ctx, m.Output, m.Force, progress)
	}
	return r, set.MergeEvents(ctx, m.Output, m.Force, progress)
}

type mergeReport struct {
	Output string      `json:"output"`
	Kind   format.Kind `json:"kind"`
	Parts  []string    `json:"parts"`
}

func (r mergeReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Merged %s.\n", words.Count(len(r.Parts), "part"))
	WriteWritten(w, r.Output)
}

type mergedHistogram struct {
	mergeReport
	hist.Description
}

func (r mergedHistogram) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Merged %s: %s from %s, in %s for %v pixels.\n",
		words.Count(len(r.Parts), "part"), words.CountOf(r.InRange, "count"), words.CountOf(r.Frames, "frame"), words.CountOf(r.Bins, "bin"), r.Shape)
	WriteWritten(w, r.Output)
}

type mergedClusters struct {
	mergeReport
	shard.Merged
}

func (r mergedClusters) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Merged %s: %s of %v in %s of %v.\n",
		words.Count(len(r.Parts), "part"), words.CountOf(r.Clusters, "cluster"), r.Layout, words.CountOf(r.Frames, "frame"), r.Shape)
	writeOutcome(w, r.Outcome, r.Shape)
	writeClusterPileUp(w, r.PileUp)
	WriteWritten(w, r.Output)
}
