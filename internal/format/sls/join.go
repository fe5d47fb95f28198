package sls

import (
	"fmt"
	"math"
	"sort"

	"github.com/sluice-xray/sluice/internal/base/option"
)

// stretch is a run of frames over which every port advances one record a frame.
// There is a new one only where ports disagree, so a clean run has one.
type stretch struct {
	first, n int
	records  []int // the first record in each port
}

// cursor walks through a port's records in runs of consecutive keys. A key is
// a frame number or, when ports are paired by position, a place in the series.
type cursor struct {
	*port
	byPosition    bool
	framesPerFile int

	record   int
	key      uint64
	left     int  // records in the run from here on; 0 at the end of the port
	wentBack bool // the run starts at or below the key before it

	lacks     int // frames that other ports hold
	firstLack uint64
	lackPath  string
	scratch   header
}

func (c *cursor) number(record int) (uint64, error) {
	err := c.ReadStart(record, c.scratch[:])
	return c.scratch.number(), err
}

// advance moves n records on, which is at most to the end of the run.
func (c *cursor) advance(n int) error {
	c.record, c.key, c.left, c.wentBack = c.record+n, c.key+uint64(n), c.left-n, false
	if c.left > 0 || c.record == c.Len() {
		return nil
	}
	file := c.Find(c.record)
	_, end := c.Range(file)
	if c.byPosition {
		// A file that was cut short does not shift the files after it.
		c.key, c.left = max(c.key, uint64(file*c.framesPerFile)), end-c.record
		return nil
	}
	key, err := c.number(c.record)
	if err != nil {
		return err
	}
	c.key, c.wentBack = key, c.record > 0 && key < c.key
	c.left, err = c.runLength(end - c.record)
	return err
}

// runLength returns how many of the next records, at most limit, have
// consecutive numbers. Numbers rise, so a record with the expected number
// vouches for all before it; Read catches the files in which they do not.
func (c *cursor) runLength(limit int) (n int, err error) {
	broken := func(i int) bool {
		if err != nil {
			return true
		}
		var number uint64
		number, err = c.number(c.record + i)
		return number != c.key+uint64(i)
	}
	if limit == 1 || !broken(limit-1) {
		return limit, err
	}
	// Doubling first keeps the cost low where gaps are dense.
	good, bad := 0, 1
	for bad < limit-1 && !broken(bad) {
		good, bad = bad, min(2*bad, limit-1)
	}
	n = good + 1 + sort.Search(bad-good-1, func(i int) bool { return broken(good + 1 + i) })
	return n, err
}

// join finds the frames that every port holds.
func (r *run) join(s *Source) error {
	if len(s.ports) == 1 {
		p := s.ports[0]
		for file := range p.Files() {
			if p.Cut(file) != nil {
				s.info.Skipped++
			}
		}
		s.info.Frames = p.Len()
		s.stretches = []stretch{{n: s.info.Frames, records: []int{0}}}
		return nil
	}
	cursors := make([]*cursor, len(s.ports))
	for i, p := range s.ports {
		cursors[i] = &cursor{port: p, byPosition: s.byPosition, framesPerFile: r.framesPerFile}
		if err := cursors[i].advance(0); err != nil {
			return err
		}
	}
	for {
		key, n, holders := nextKeys(cursors)
		if holders == 0 {
			return r.judgeJoin(s, cursors)
		}
		if holders == len(cursors) {
			s.addFrames(cursors, n)
		} else {
			s.info.Skipped += n
		}
		for _, c := range cursors {
			if c.wentBack && holders < len(cursors) {
				return fmt.Errorf("%s: frame numbers go back to %d, so ports cannot be joined by number; %w pairs their records in order",
					c.Path(c.record), c.key, option.With("join", "position"))
			}
			if c.left == 0 || c.key != key {
				c.lack(key, n)
			} else if err := c.advance(n); err != nil {
				return err
			}
		}
	}
}

// nextKeys returns the lowest key, and for how many keys from it on the same ports hold a frame.
func nextKeys(cursors []*cursor) (key uint64, n, holders int) {
	key, n = math.MaxUint64, math.MaxInt
	for _, c := range cursors {
		if c.left > 0 {
			key = min(key, c.key)
		}
	}
	for _, c := range cursors {
		switch {
		case c.left == 0:
		case c.key == key:
			n, holders = min(n, c.left), holders+1
		default:
			n = int(min(uint64(n), c.key-key))
		}
	}
	return key, n, holders
}

func (c *cursor) lack(key uint64, n int) {
	if c.lacks == 0 {
		// Between two files, the frames belong to the first that is not full.
		file := c.Find(max(0, c.record-1))
		for ; file < c.Find(c.record); file++ {
			if first, end := c.Range(file); end-first < c.framesPerFile {
				break
			}
		}
		c.firstLack, c.lackPath = key, c.Files()[file].Path
	}
	c.lacks += n
}

func (s *Source) addFrames(cursors []*cursor, n int) {
	continues := len(s.stretches) > 0
	for i := 0; continues && i < len(cursors); i++ {
		last := &s.stretches[len(s.stretches)-1]
		continues = cursors[i].record == last.records[i]+last.n
	}
	if !continues {
		next := stretch{first: s.info.Frames, records: make([]int, len(cursors))}
		for i, c := range cursors {
			next.records[i] = c.record
		}
		s.stretches = append(s.stretches, next)
	}
	s.stretches[len(s.stretches)-1].n += n
	s.info.Frames += n
}

// judgeJoin reports the frames that were left out, and refuses a join that
// leaves under a tenth of what pairing by position would give.
func (r *run) judgeJoin(s *Source, cursors []*cursor) error {
	shortest := math.MaxInt
	for _, c := range cursors {
		shortest = min(shortest, c.Len())
	}
	if !s.byPosition && 10*s.info.Frames < shortest {
		return fmt.Errorf("%s: its ports share %d frame numbers, though each holds %d or more; "+
			"if the modules' counters were never aligned, %w pairs their records in order",
			r.path, s.info.Frames, shortest, option.With("join", "position"))
	}
	if !s.byPosition && s.info.Skipped > 0 && shortest == r.framesRequested {
		r.warnf("%s: every port holds all %d frames, but under different numbers; "+
			"if the modules' counters were never aligned, these frames mix exposures, and %w is right",
			r.path, shortest, option.With("join", "position"))
	}
	key := "number"
	if s.byPosition {
		key = "position"
	}
	for _, c := range cursors {
		if c.lacks > 0 {
			r.warnf("%s: port %d lacks %d of the frames that other ports hold, first at %s %d; those frames are left out",
				c.lackPath, c.index, c.lacks, key, c.firstLack)
		}
	}
	return nil
}
