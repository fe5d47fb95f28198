package job

import (
	"context"
	"encoding/json"

	"github.com/sluice-xray/sluice/internal/format/sumfile"
	"github.com/sluice-xray/sluice/internal/job/shard"
	"github.com/sluice-xray/sluice/sum"
)

// furtherProducts has sums as the parts of a series of groups, whose rows would not add up.
func (s *Sum) furtherProducts() []Product {
	return []Product{{shard.Output{Option: "series", Extension: map[bool]string{false: ".csv", true: ".npy"}[s.By != ""]}, &s.Series}}
}

// csv returns the file to which a run writes the rows of its series, if any.
func (s *Sum) csv(r *run) string {
	if r.in.Part != nil && s.By != "" {
		return ""
	}
	return s.Series
}

// handOnMoments writes a task's part of a series of groups.
func (out *sumOutputs) handOnMoments(ctx context.Context, windows []*sum.Result) error {
	if out.csv(out.run) == out.Series {
		return nil
	}
	files, err := sumfile.CreateOutputs(out.Series, "", out.run.policy)
	if err != nil {
		return err
	}
	out.run.keep(files)
	facts := out.facts
	if len(windows) > 1 {
		facts.Windows = nil // a file of sums has room for one, so only its settings name them
	}
	return files.Commit(ctx, facts, windowsTogether(windows))
}

// takeOverMoments returns a result for each window, also where a merge has added them all as one.
func (out *sumOutputs) takeOverMoments(results []*sum.Result) []*sum.Result {
	var settings struct{ Energy []string }
	if json.Unmarshal(out.facts.Settings, &settings) != nil || len(settings.Energy) <= len(results) {
		return results
	}
	out.facts.Windows = settings.Energy
	return windowsApart(results[0], len(settings.Energy))
}

// windowsTogether returns the moments of all windows as one result, which has each region once for every window.
func windowsTogether(windows []*sum.Result) *sum.Result {
	all := *windows[0]
	all.Images, all.Regions, all.Moments = nil, nil, []sum.Moments{} // which a task without groups has too
	for _, region := range windows[0].Regions {
		for range windows {
			all.Regions = append(all.Regions, region)
		}
	}
	for i := range windows[0].Moments {
		for _, window := range windows {
			all.Moments = append(all.Moments, window.Moments[i])
		}
	}
	return &all
}

// windowsApart undoes windowsTogether.
func windowsApart(all *sum.Result, count int) (windows []*sum.Result) {
	for first := range count {
		window := *all
		window.Regions, window.Moments = every(count, all.Regions, first), every(count, all.Moments, first)
		windows = append(windows, &window)
	}
	return windows
}

func every[T any](step int, list []T, first int) (some []T) {
	for i := first; i < len(list); i += step {
		some = append(some, list[i])
	}
	return some
}
