package group

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/frame"
)

// Max is the most groups that a run may have. A map of 1000×1000 points fits.
const Max = 1 << 20

// Kind is a way to group frames.
type Kind string

// The kinds.
const (
	File   Kind = "file"   // the inputs, numbered from 0
	Step   Kind = "step"   // the steps of each input's own scan
	Block  Kind = "block"  // N frames at a time, by position, numbered from 0
	Cycle  Kind = "cycle"  // the frame's number modulo N
	Header Kind = "header" // a value of the frame's header
	Listed Kind = "table"  // the value that a Table gives the frame's number
)

// Rule says how frames fall into groups.
type Rule struct {
	Kind  Kind
	N     int          // for Block and Cycle
	Field frame.Fields // for Header
	Table *Table       // for Listed
}

// ParseRule reads file, step, block=N, cycle=N or header=FIELD. Other text gives a Rule of the kind Listed without a Table.
func ParseRule(text string) (Rule, error) {
	name, value, _ := strings.Cut(text, "=")
	r, value := Rule{Kind: Kind(strings.ToLower(strings.TrimSpace(name)))}, strings.TrimSpace(value)
	switch r.Kind {
	case File, Step:
		if value != "" {
			return r, fmt.Errorf("%q is not a grouping: %s takes no value", text, r.Kind)
		}
	case Block, Cycle:
		var err error
		if r.N, err = strconv.Atoi(value); err != nil || r.N < 1 {
			return r, fmt.Errorf("%q is not a grouping: write %s=N with a whole number of frames from 1 up", text, r.Kind)
		}
	case Header:
		names := (^frame.Fields(0)).Names()
		bit := slices.Index(names, strings.ReplaceAll(strings.ToLower(value), "-", "_"))
		if bit < 0 {
			return r, fmt.Errorf("%q is not a grouping: a header has %s", text, strings.Join(names, ", "))
		}
		r.Field = 1 << bit
	default:
		r.Kind = Listed
	}
	return r, nil
}

// String returns what ParseRule reads, or "table".
func (r Rule) String() string {
	switch r.Kind {
	case Block, Cycle:
		return fmt.Sprintf("%s=%d", r.Kind, r.N)
	case Header:
		return "header=" + strings.Join(r.Field.Names(), ",")
	}
	return string(r.Kind)
}

func (r Rule) check() error {
	parsed, err := ParseRule(r.String())
	if err == nil && parsed.Kind == Listed && (r.Kind != Listed || r.Table == nil) {
		return fmt.Errorf("the grouping %q is of no known kind, or lacks its table", r.Kind)
	}
	return err
}
