package group

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/words"
)

// None is the index of a frame that is in no group.
const None = -1

// Sorter puts the frames of one run into groups, and counts them. It is safe for concurrent use.
//
// A stream shows its groups only as they come. So a group's index is that of its arrival, counted from 0,
// and List gives their order. A nil Sorter has all frames in one group, and the zero List.
type Sorter struct {
	rule Rule
	run  Run
	keys

	mutex     sync.Mutex
	indices   map[key]int
	groups    []tally
	ungrouped int64
	fits      func(groups int) error
	room      int // groups that are known to fit
}

type tally struct {
	key
	frames   int64
	position int // of its first frame
	number   uint64
	header   frame.Header
}

// NewSorter refuses a rule that the run cannot follow.
func NewSorter(rule Rule, run Run) (*Sorter, error) {
	if err := rule.check(); err != nil {
		return nil, err
	}
	k, err := keysOf(rule, run)
	if err != nil {
		return nil, err
	}
	s := &Sorter{rule: rule, run: run, keys: k, indices: map[key]int{}}
	if err := s.Reserve("a result", 0); err != nil {
		return nil, err
	}
	for whole := k.first; whole < k.end; whole++ {
		s.add(key{whole: uint64(whole)})
	}
	return s, nil
}

// Rule returns how the frames are grouped.
func (s *Sorter) Rule() Rule {
	if s == nil {
		return Rule{}
	}
	return s.rule
}

// Most returns how many groups there can be. For a stream that may be as many as Max.
func (s *Sorter) Most() int {
	if s == nil {
		return 1
	}
	return min(s.most, Max)
}

// Reserve refuses, with their size, results of so many bytes for each group that the memory cannot hold. It reads
// the headers ahead if the answer depends on them. Where it cannot, Sort refuses the first group that does not fit.
// Call it before Sort.
func (s *Sorter) Reserve(what string, bytesEach int) error {
	if s == nil {
		return hostmem.Check(what, bytesEach)
	}
	s.fits = func(groups int) error {
		what := fmt.Sprintf("%s for each of %s by %s", what, words.CountOf(groups, "group"), s.rule)
		if err := hostmem.Check(what, int(min(float64(groups)*float64(bytesEach), math.MaxInt/2))); err != nil || groups <= Max {
			return err
		}
		return fmt.Errorf("%s has %s by %s, which is past the limit of %s", s.run.Name, words.CountOf(groups, "group"), s.rule, words.Grouped(Max))
	}
	err := s.fits(s.most)
	if err != nil && !s.exact && s.run.ReadMeta != nil {
		if err = s.countAhead(); err == nil {
			err = s.fits(s.most)
		}
	}
	if s.room = s.most; err != nil && !s.exact && s.run.ReadMeta == nil {
		s.room = 0
		return s.fits(1)
	}
	return err
}

func (s *Sorter) countAhead() error {
	seen := map[key]bool{}
	err := s.run.eachMeta(func(position int, meta *frame.Meta) bool {
		if k, grouped := s.of(position, meta); grouped {
			seen[k] = true
		}
		return len(seen) <= Max
	})
	s.most, s.exact = len(seen), true
	return err
}

// Sort gives each of the frames from a position on the index of its group, or None. Positions count
// from the first chosen frame. The frames may come in any order, but each only once.
func (s *Sorter) Sort(first int, frames []frame.Meta, into []int) error {
	if s == nil {
		clear(into[:len(frames)])
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for i := range frames {
		var err error
		if into[i], err = s.sort(first+i, frames[i]); err != nil {
			return err
		}
	}
	return nil
}

// SortNumber is Sort for one frame that has only a number, as in a list of clusters or photons.
func (s *Sorter) SortNumber(position int, number uint64) (int, error) {
	var index [1]int
	err := s.Sort(position, []frame.Meta{{Number: number}}, index[:])
	return index[0], err
}

func (s *Sorter) sort(position int, meta frame.Meta) (int, error) {
	k, grouped := s.of(position, &meta)
	if !grouped {
		s.ungrouped++
		return None, nil
	}
	index, known := s.indices[k]
	if !known {
		if err := s.makeRoom(); err != nil {
			return None, err
		}
		index = s.add(k)
	}
	g := &s.groups[index]
	if g.frames++; position < g.position {
		g.position, g.number, g.header = position, meta.Number, meta.Header
	}
	return index, nil
}

func (s *Sorter) makeRoom() error {
	needed := len(s.groups) + 1
	if needed <= s.room {
		return nil
	} else if s.fits(2*needed) == nil {
		s.room = 2 * needed
		return nil
	}
	return s.fits(needed)
}

func (s *Sorter) add(k key) int {
	s.indices[k], s.groups = len(s.groups), append(s.groups, tally{key: k, position: math.MaxInt})
	return len(s.groups) - 1
}

// List describes the groups so far. order has the index that Sort gives to each. Every file and
// every phase of a cycle is a group even without frames, and so may have an index that Sort never gave.
func (s *Sorter) List() (l List, order []int) {
	if s == nil {
		return List{}, []int{0}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	order = make([]int, len(s.groups))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return s.groups[a].compare(s.groups[b].key) })
	l = List{By: s.rule.String(), Columns: s.columns, Groups: make([]Group, len(order)), Ungrouped: new(s.ungrouped)}
	for i, index := range order {
		t := s.groups[index]
		g := Group{Value: s.value(t.key), Frames: t.frames}
		if s.rule.Kind == File {
			g.Name = s.run.Inputs[t.whole].Name
		}
		if t.frames > 0 {
			g.FirstFrame = new(t.number)
		}
		if t.header.Fields&frame.HasTimestamp != 0 {
			g.Timestamp = new(t.header.Timestamp)
		}
		l.Groups[i] = g
	}
	return l, order
}

// Outcome is for the end of a run, and takes what that lacked. It returns what needs a look,
// or an error if the run had frames and none was in a group.
func (s *Sorter) Outcome(lost frame.Losses) (warnings []error, err error) {
	if s == nil {
		return nil, nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	name, empty := s.run.Name, 0
	for _, g := range s.groups {
		if g.frames == 0 {
			empty++
		}
	}
	warnings = slices.Clone(s.warnings)
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Errorf(format, args...)) }
	switch {
	case s.ungrouped > 0 && len(s.groups) == empty:
		return warnings, fmt.Errorf("%s: %s any of its %s%s", name, s.lacking, words.CountOf(s.ungrouped, "frame"), s.rule.Table.coverage())
	case s.ungrouped > 0:
		warn("%s: %s %s, which %s in no group%s", name, s.lacking, words.CountOf(s.ungrouped, "frame"), words.Pick(s.ungrouped, "is", "are"), s.rule.Table.coverage())
	case empty > 0 && empty < len(s.groups):
		warn("%s has no frames for %d of its %s by %s", name, empty, words.CountOf(len(s.groups), "group"), s.rule)
	}
	if gaps := cmp.Or(lost.MissingFrames, uint64(lost.SkippedFrames)); gaps > 0 && s.rule.Kind == Block && s.rule.N > 1 {
		warn("%s lacks frames, and blocks take those that there are; for blocks that keep to the frame numbers, give a table with the first and last frame of each", name)
	}
	return warnings, nil
}

// coverage ends a message about frames that are in no group. The table may be nil.
func (t *Table) coverage() string {
	if t == nil {
		return ""
	}
	return fmt.Sprintf("; its rows go by frame number, from %d to %d", t.rows[0].First, t.rows[len(t.rows)-1].Last)
}
