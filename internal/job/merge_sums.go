package job

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/seriescsv"
	"github.com/sluice-xray/sluice/internal/format/sumfile"
	"github.com/sluice-xray/sluice/internal/job/shard"
	"github.com/sluice-xray/sluice/sum"
)

// mergeSums writes the sums or, to a .csv, the series of their groups.
func (r *run) mergeSums(ctx context.Context, set *shard.Set, path string) (Report, error) {
	paths := set.Paths()
	first, outcome, err := surveySums(set)
	if err != nil {
		return nil, err
	}
	out := &sumOutputs{Sum: &Sum{Mean: first.Mean}, run: r, facts: first.Facts}
	switch isSeries := seriescsv.CheckName(path) == nil; {
	case !isSeries:
		out.Output = path
	case !first.IsGrouped() || first.Regions == nil:
		return nil, fmt.Errorf("%s has no regions or no groups, so it gives no series; merge the series that were written with the sums", paths[0])
	default:
		out.Series = path
	}
	if out.files, err = sumfile.CreateOutputs(out.Output, out.Series, r.policy); err != nil {
		return nil, err
	}
	r.keep(out.files)
	done, advance := 0, r.env.Progress("merging", len(paths))
	all, err := addInHalves(paths, func(path string) (*sum.Result, error) {
		part, _, err := sumfile.Read(path)
		if err == nil && out.Output == "" {
			part.Images = nil
		}
		done++
		advance(done)
		return part, cmp.Or(err, context.Cause(ctx))
	})
	if err != nil {
		return nil, err
	}
	report := out.report([]*sum.Result{all}, outcome)
	return mergedSums{mergeReport{path, set.Kind(), paths}, report.Description, report.Digest, report.SumOutcome, report.Unit}, out.commit(ctx, report, set.Settings())
}

// surveySums returns the first part's description, and the outcome of all. It refuses groups that do not merge.
func surveySums(set *shard.Set) (first sumfile.Description, all SumOutcome, _ error) {
	var lists []group.List
	for i, path := range set.Paths() {
		d, err := sumfile.Describe(path)
		if err == nil {
			err = about(path, all.add(d.Summary))
		}
		if err != nil {
			return first, all, err
		}
		if lists = append(lists, d.List); i == 0 {
			first = d
		}
	}
	all.MissingFrames, all.MaskedPixels = all.MissingFrames+set.MissingAtCuts(), 0 // the report counts those that all parts mask
	_, _, err := set.MatchGroups(lists)
	return first, all, err
}

// addInHalves keeps the work in proportion to the groups, since each Add goes through all that it holds.
func addInHalves(paths []string, read func(path string) (*sum.Result, error)) (*sum.Result, error) {
	if len(paths) == 1 {
		return read(paths[0])
	}
	half := len(paths) / 2
	first, err := addInHalves(paths[:half], read)
	if err != nil {
		return nil, err
	}
	second, err := addInHalves(paths[half:], read)
	if err != nil {
		return nil, err
	}
	if err := first.Add(second); err != nil {
		return nil, fmt.Errorf("%s and %s do not merge: %w", paths[0], paths[half], err)
	}
	return first, nil
}

// add takes the summary of the next part.
func (o *SumOutcome) add(summary json.RawMessage) error {
	var next SumOutcome
	if err := json.Unmarshal(summary, &next); err != nil {
		return fmt.Errorf("%w: its summary cannot be read: %w", frame.ErrCorrupt, err)
	}
	if o.FramesRead == 0 {
		*o = next
		return nil
	}
	o.FramesRead, o.SwitchedValues, o.PulsedFrames = o.FramesRead+next.FramesRead, o.SwitchedValues+next.SwitchedValues, o.PulsedFrames+next.PulsedFrames
	o.Losses = frame.Losses{MissingFrames: o.MissingFrames + next.MissingFrames, SkippedFrames: o.SkippedFrames + next.SkippedFrames,
		IncompleteFrames: o.IncompleteFrames + next.IncompleteFrames, LostPackets: o.LostPackets + next.LostPackets, PulseStep: min(o.PulseStep, next.PulseStep)}
	o.MaskedPixels, o.Corrections = max(o.MaskedPixels, next.MaskedPixels), o.Corrections.Then(next.Corrections)
	if a, b := o.Absent, next.Absent; a != nil && b != nil {
		*a = energy.NaNs{Masked: a.Masked + b.Masked, Lost: a.Lost + b.Lost, Absent: a.Absent + b.Absent, InvalidStage: a.InvalidStage + b.InvalidStage,
			Saturated: a.Saturated + b.Saturated, NoPedestal: a.NoPedestal + b.NoPedestal, NoGain: a.NoGain + b.NoGain}
	}
	for i := range min(len(o.Counted), len(next.Counted)) {
		a, b := &o.Counted[i], next.Counted[i]
		a.Inside, a.Outside, a.OnMasked = a.Inside+b.Inside, a.Outside+b.Outside, a.OnMasked+b.OnMasked
	}
	return nil
}

type mergedSums struct {
	mergeReport
	sum.Description
	sumfile.Digest
	SumOutcome
	Unit string `json:"unit"`
}

func (r mergedSums) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Merged %s: the %s of %s of %v.\n", words.Count(len(r.Parts), "part"), quantityInWords(r.Description, r.Unit), words.CountOf(r.Frames, "frame"), r.Shape)
	writeGroups(w, r.List)
	writeDigest(w, r.Description, r.Digest)
	WriteWritten(w, r.Output)
}

// mergeSeries writes the rows of series of frames one after another.
func (r *run) mergeSeries(ctx context.Context, set *shard.Set, path string) (Report, error) {
	out, err := seriescsv.Create(path, r.policy)
	if err != nil {
		return nil, err
	}
	r.keep(out)
	report := mergedSeries{mergeReport: mergeReport{path, set.Kind(), set.Paths()}}
	advance := r.env.Progress("merging", len(report.Parts))
	var first seriescsv.Layout
	for i, name := range report.Parts {
		t, err := seriescsv.Read(name)
		switch {
		case err != nil || ctx.Err() != nil:
			return nil, cmp.Or(err, context.Cause(ctx))
		case t.IsGrouped():
			return nil, fmt.Errorf("%s is a series of groups, whose rows do not add up; merge the sums that were written with it into a .csv", name)
		case i == 0:
			first = t.Layout
			out.Begin(first, nil)
		case t.Unit != first.Unit || !slices.Equal(t.Regions, first.Regions):
			return nil, fmt.Errorf("%s and %s do not merge: they differ in their unit or their regions", report.Parts[0], name)
		}
		if err := cmp.Or(about(name, report.add(t.Summary)), out.Write(t.Points, t.Cells)); err != nil {
			return nil, err
		}
		advance(i + 1)
	}
	report.MissingFrames += set.MissingAtCuts()
	return report, out.Commit(marshalled(set.Settings()), marshalled(report.SumOutcome))
}

type mergedSeries struct {
	mergeReport
	SumOutcome
}

func (r mergedSeries) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Merged %s: a series of %s.\n", words.Count(len(r.Parts), "part"), words.CountOf(r.FramesRead, "frame"))
	WriteWritten(w, r.Output)
}
