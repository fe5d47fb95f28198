package job

import (
	"context"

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
func (out *sumOutputs) handOnMoments(ctx context.Context, regions sum.Result) error {
	if out.csv(out.run) == out.Series {
		return nil
	}
	files, err := sumfile.CreateOutputs(out.Series, "", out.run.policy)
	if err != nil {
		return err
	}
	out.run.keep(files)
	regions.Images = nil
	return files.Commit(ctx, out.facts, &regions)
}
