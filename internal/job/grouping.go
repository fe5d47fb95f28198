package job

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/grouptable"
)

// Grouping belongs to every job that can give a result for each group of frames.
type Grouping struct {
	By string `json:"by" placeholder:"GROUPS" help:"A result for each group of frames: file, step (of the run's scan), block=N, cycle=N (the frame number modulo N), header=FIELD, or a table FILE.csv of frame numbers and values."`
}

// rule is without its table. It is zero without groups.
func (g Grouping) rule() (group.Rule, error) {
	if g.By == "" {
		return group.Rule{}, nil
	}
	return group.ParseRule(g.By)
}

func (g Grouping) checkGrouping() error {
	_, err := g.rule()
	return Usage(err)
}

// tableFiles returns the file of the table, if there is one, for Traits.Sources.
func (g Grouping) tableFiles() []string {
	if rule, _ := g.rule(); rule.Kind != group.Listed {
		return nil
	}
	path, _ := grouptable.Split(g.By)
	return []string{path}
}

// loadRule reads the table, if the rule has one.
func (r *run) loadRule(g Grouping) (group.Rule, error) {
	rule, err := g.rule()
	if err != nil || rule.Kind != group.Listed {
		return rule, err
	}
	if r.in.Table == nil {
		r.protect(g.tableFiles()...)
		if r.in.Table, err = format.ReadGroupTable(g.By); errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w takes file, step, block=N, cycle=N, header=FIELD or a table, and there is no file %s", named("by"), g.By)
		}
	}
	rule.Table = r.in.Table
	return rule, err
}

// sorter returns that of the chosen frames, or nil without groups. A stage calls it as it prepares, and then Reserve.
func (r *stageRun) sorter(g Grouping) (*group.Sorter, error) {
	rule, err := r.loadRule(g)
	if err != nil || g.By == "" {
		return nil, err
	}
	run := group.RunOf(r.whole)
	switch {
	case r.whole == Awaited:
		run.Fields = ^frame.Fields(0)
	case !r.streamed:
		run.First, run.Frames = r.first, r.info.Frames
	}
	if part := r.in.Part; part != nil {
		run.Before = part.Before
	}
	return group.NewSorter(rule, run)
}

// concludeGroups tells of the frames in no group, and fails if that is all of them. A task leaves that to the merge.
func (r *run) concludeGroups(s *group.Sorter, lost frame.Losses) error {
	warnings, err := s.Outcome(lost)
	if r.warn(warnings...); err != nil && r.in.Part != nil {
		r.warn(err)
		return nil
	}
	return err
}

// writeGroups is the line of a summary about the groups, if there are any.
func writeGroups(w io.Writer, l group.List) {
	if !l.IsGrouped() {
		return
	}
	fmt.Fprintf(w, "Made %s by %s", words.CountOf(len(l.Groups), "group"), l.By)
	if len(l.Groups) > 0 {
		first, last := l.Groups[0], l.Groups[len(l.Groups)-1]
		fewest, most := first.Frames, first.Frames
		for _, g := range l.Groups {
			fewest, most = min(fewest, g.Frames), max(most, g.Frames)
		}
		if len(l.Groups) > 1 {
			fmt.Fprintf(w, ", from %s to %s", shownValue(first.Value), shownValue(last.Value))
		}
		if fmt.Fprint(w, ", of "); fewest < most {
			fmt.Fprintf(w, "%s to ", words.Grouped(fewest))
		}
		fmt.Fprint(w, words.CountOf(most, "frame"), words.Pick(len(l.Groups), "", " each"))
	}
	if left := l.LeftOut(); left > 0 {
		fmt.Fprintf(w, "; %s %s in no group", words.CountOf(left, "frame"), words.Pick(left, "is", "are"))
	}
	fmt.Fprintln(w, ".")
}

// shownValue quotes a user's text, whose control characters a terminal would obey.
func shownValue(v group.Value) string {
	if len(v) == 1 && v[0].IsNumber {
		return v[0].Text
	}
	return fmt.Sprintf("%q", v.String())
}
