package group

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// Group describes the frames that share a value.
type Group struct {
	Value  Value  `json:"value"`
	Name   string `json:"name,omitempty"` // of its file, for the kind File
	Frames int64  `json:"frames"`
	// These are of its first frame. They are nil without one, or without its timestamp.
	FirstFrame *uint64        `json:"first_frame,omitempty"`
	Timestamp  *time.Duration `json:"timestamp,omitempty"`
}

// List describes the first axis of a result: its groups, in ascending order of their values.
// The zero List is that of a result without groups, and leaves nothing in JSON.
type List struct {
	By      string   `json:"by,omitzero"`            // the Rule as text
	Columns []string `json:"group_columns,omitzero"` // names the cells of each Value
	Groups  []Group  `json:"groups,omitzero"`
	// Ungrouped counts the frames in no group: those that a table lacks, that have no header, or that lie beyond a scan.
	Ungrouped *int64 `json:"ungrouped_frames,omitzero"`
}

// IsGrouped reports whether the result has an axis of groups.
func (l List) IsGrouped() bool { return l.By != "" }

// LeftOut returns the number of frames in no group.
func (l List) LeftOut() int64 {
	if l.Ungrouped == nil {
		return 0
	}
	return *l.Ungrouped
}

// CheckGroups returns an error if a List from a file contradicts itself.
func (l List) CheckGroups() error {
	if len(l.Groups) > Max || len(l.Groups) > 0 && (!l.IsGrouped() || len(l.Columns) == 0) {
		return errors.New("its groups are too many, or do not say how they were made")
	}
	for i, g := range l.Groups {
		if len(g.Value) != len(l.Columns) || g.Frames < 0 || i > 0 && l.Groups[i-1].Value.Compare(g.Value) >= 0 {
			return fmt.Errorf("its group %d is out of order, or lacks its value or its frames", i)
		}
	}
	return nil
}

// Merge joins the lists of results that are added up, which come in the order of their frames. Groups match by
// their values, and those of files by their names. places gives each list's groups their index in the result.
func Merge(lists ...List) (all List, places [][]int, err error) {
	if len(lists) == 0 {
		return List{}, nil, nil
	}
	all = List{By: lists[0].By, Columns: lists[0].Columns, Ungrouped: new(int64)}
	var values []Value
	files := map[string]Value{}
	for _, l := range lists {
		if l.By != all.By || !slices.Equal(l.Columns, all.Columns) {
			return List{}, nil, fmt.Errorf("one is %s, and another %s", all.describe(), l.describe())
		}
		*all.Ungrouped += l.LeftOut()
		for _, g := range l.Groups {
			if all.By == string(File) {
				if files[g.Name] == nil {
					files[g.Name] = Value{Whole(uint64(len(files)))}
				}
				g.Value = files[g.Name]
			}
			values = append(values, g.Value)
		}
	}
	if !all.IsGrouped() {
		return List{}, make([][]int, len(lists)), nil
	}
	distinct, ranks := ranked(values)
	if len(distinct) > Max {
		return List{}, nil, fmt.Errorf("together they have %d groups, which is past the limit of %d", len(distinct), Max)
	}
	all.Groups = make([]Group, len(distinct))
	for _, l := range lists {
		places, ranks = append(places, ranks[:len(l.Groups)]), ranks[len(l.Groups):]
		for i, g := range l.Groups {
			at := places[len(places)-1][i]
			into := &all.Groups[at]
			if into.Frames == 0 {
				into.Value, into.Name, into.FirstFrame, into.Timestamp = distinct[at], g.Name, g.FirstFrame, g.Timestamp
			}
			into.Frames += g.Frames
		}
	}
	return all, places, nil
}

func (l List) describe() string {
	switch l.By {
	case "":
		return "not grouped"
	case string(Listed), string(Step):
		return fmt.Sprintf("grouped by %s with the columns %q", l.By, l.Columns)
	}
	return "grouped by " + l.By
}
