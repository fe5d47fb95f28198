package job

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/seriescsv"
	"github.com/sluice-xray/sluice/internal/job/shard"
)

// Merge joins the parts that shards or whole runs gave.
type Merge struct {
	Parts   []string `json:"data" arg:"" name:"part" sep:"none" help:"Files of clusters, photons, histograms, sums, series or images, or the outputs of jobs, in any order; or a job's folder of parts."`
	Writing `set:"output=The file to write, in any format that the parts' own command writes."`
	Image   string `json:"image" placeholder:"IMAGE" help:"Also write the image of a job that made one beside its first output."`
	Photons string `json:"photons" placeholder:"OUT" help:"Also write the photons of such a job."`
	Series  string `json:"series" placeholder:"OUT.csv" help:"Also write the series of such a job, or that of the groups of sums."`
}

// further returns the outputs that are asked for besides the first.
func (m *Merge) further() []Product {
	return slices.DeleteFunc([]Product{{shard.Output{Option: "image"}, &m.Image}, {shard.Output{Option: "photons"}, &m.Photons}, {shard.Output{Option: "series"}, &m.Series}},
		func(p Product) bool { return *p.Path == "" })
}

func (m *Merge) outputs() []string {
	paths := []string{m.Output}
	for _, p := range m.further() {
		paths = append(paths, *p.Path)
	}
	return paths
}

// Check implements Job.
func (m *Merge) Check() error {
	return cmp.Or(seriescsv.CheckName(m.Series), DistinctOutputs(WithSidecars(m.outputs()...)...))
}

// Run implements Job. The outputs get their names together.
func (m *Merge) Run(ctx context.Context, env Env, _ Inputs, _ Outputs) (report Report, err error) {
	r := begin(env, Inputs{}, Outputs{}, m.Force).together()
	defer r.close()
	if files := shard.Files(m.Parts); r.holdsPhotons(files) && len(m.further()) == 0 && !slices.ContainsFunc(files, shard.IsPart) {
		report, err = m.mergePhotons(ctx, r, files)
	} else {
		report, err = m.mergeSets(ctx, r)
	}
	if err != nil {
		return nil, err
	}
	return report, r.commit()
}

// openSets returns the parts of each output.
func (m *Merge) openSets() ([]*shard.Set, error) {
	first, err := shard.Open(m.Parts)
	if err != nil {
		return nil, err
	}
	sets := []*shard.Set{first}
	for _, p := range m.further() {
		parts := shard.Further(m.Parts, p.Option)
		if parts == nil && p.Path == &m.Series && first.Kind() == shard.Sums {
			parts = m.Parts
		} else if parts == nil {
			return nil, fmt.Errorf("%s has no parts for %w beside those of its first output, which goes to %w", m.Parts[0], named(p.Option), named("output"))
		}
		set, err := shard.Open(parts)
		if err != nil {
			return nil, err
		}
		if set.Origin().Job != first.Origin().Job {
			return nil, fmt.Errorf("%s and %s belong to different jobs", first.Paths()[0], set.Paths()[0])
		}
		set.Warnings, sets = nil, append(sets, set) // the first has those of the tasks
	}
	return sets, nil
}

func (m *Merge) mergeSets(ctx context.Context, r *run) (Report, error) {
	sets, err := m.openSets()
	if err != nil {
		return nil, err
	}
	defer func() {
		for _, set := range sets {
			r.warn(set.Warnings...)
		}
	}()
	for _, set := range sets {
		r.protect(set.Files()...)
	}
	for _, path := range m.outputs()[1:] {
		if err := r.policy.Check(path); err != nil {
			return nil, err
		}
	}
	all := severalMerged{further: map[string]Report{}}
	if all.Report, err = r.mergeSet(ctx, sets[0], m.Output); err != nil || len(sets) == 1 {
		return all.Report, err
	}
	for i, p := range m.further() {
		if all.further[p.Option], err = r.mergeSet(ctx, sets[1+i], *p.Path); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (r *run) mergeSet(ctx context.Context, set *shard.Set, path string) (Report, error) {
	report, o := mergeReport{path, set.Kind(), set.Paths()}, r.createOptions()
	progress := func(steps int) func(int) { return r.env.Progress("merging", steps) }
	switch set.Kind() {
	case format.Histogram:
		merged, err := set.MergeHistograms(ctx, path, o, progress)
		return mergedHistogram{report, merged}, err
	case format.Clusters:
		merged, err := set.MergeClusters(ctx, path, o, progress)
		return mergedClusters{report, merged}, err
	case format.Photons:
		return r.mergePhotonParts(ctx, set, path)
	case shard.Image:
		return r.mergeImages(ctx, set, path)
	case shard.Sums:
		return r.mergeSums(ctx, set, path)
	case shard.Series:
		return r.mergeSeries(ctx, set, path)
	case format.Frames:
		return report, set.MergeFrames(ctx, path, o, progress)
	}
	return report, set.MergeEvents(ctx, path, o, progress)
}

// severalMerged is the report of the first output, with those of further ones under their options.
type severalMerged struct {
	Report
	further map[string]Report
}

func (r severalMerged) MarshalJSON() ([]byte, error) {
	first, err := json.Marshal(r.Report)
	further, furtherErr := json.Marshal(map[string]any{"further_outputs": r.further})
	if err := cmp.Or(err, furtherErr); err != nil {
		return nil, err
	}
	return slices.Concat(first[:len(first)-1], []byte(","), further[1:]), nil
}

func (r severalMerged) WriteText(w io.Writer) {
	r.Report.WriteText(w)
	for _, option := range slices.Sorted(maps.Keys(r.further)) {
		r.further[option].WriteText(w)
	}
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
	shard.MergedHistogram
}

func (r mergedHistogram) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Merged %s: %s from %s, in %s for %v pixels.\n",
		words.Count(len(r.Parts), "part"), words.CountOf(r.InRange, "count"), words.CountOf(r.Frames, "frame"), words.CountOf(r.Bins, "bin"), r.Shape)
	writeGroups(w, r.List)
	writePeaks(w, r.Description, r.Peaks)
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
