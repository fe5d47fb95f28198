package output

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// Unfinished is a kept output as its journal describes it.
type Unfinished struct {
	Holds string
	Start json.RawMessage
	Marks []json.RawMessage // of all that its files are known to hold
	// Cause is why its writer stopped. It is nil if that was cut off.
	Cause error

	name       name
	id         string
	host       string
	unit       string
	lines      []line // of the marks
	synced     int
	checkpoint *entry
	offered    int64
	journal    Handle
	journalEnd int64
	opened     []*File
}

// line is an entry and its place in the journal.
type line struct {
	entry
	number int
	at     int64
}

// A Finisher makes a valid file of what the marks describe. It returns the files to
// name, with the main one last, and how many units they hold.
type Finisher func(u *Unfinished) (files []*File, count int64, err error)

// Saved is an output that was finished from its journal.
type Saved struct {
	Intended string
	Path     string // nothing, if it held nothing
	Count    int64
	Unit     string
}

// parseJournal reads up to the first line that was not written whole.
func parseJournal(path string, text []byte) (*Unfinished, error) {
	u := &Unfinished{id: idOf(path), unit: "frame"}
	for number, at := 0, 0; ; number++ {
		one, rest, whole := bytes.Cut(text[at:], []byte("\n"))
		var e entry
		broken := !whole || json.Unmarshal(one, &e) != nil
		switch {
		case broken && number == 0:
			return nil, errors.New("its first line is damaged")
		case broken && bytes.Count(rest, []byte(`{"synced":`)) > 1:
			// The disk had this line before it got the second of those.
			return nil, fmt.Errorf("its line %d is damaged", number+1)
		case broken:
			return u, nil
		case number == 0:
			if e.Kind != journalKind || e.Name == nil || !e.Name.staysInFolder() {
				return nil, errors.New("it is not a journal")
			}
			if err := e.checkVersion(); err != nil {
				return nil, err
			}
			u.name, u.host = *e.Name, e.Host
			u.name.folder, _ = filepath.Split(path)
		case e.Holds != "":
			u.Holds, u.unit, u.Start = e.Holds, e.Unit, e.Start
		case e.Mark != nil:
			u.lines = append(u.lines, line{e, number, int64(at)})
		case e.Checkpoint != "":
			u.checkpoint = &e
		default:
			u.synced = max(u.synced, e.Synced)
		}
		at += len(one) + 1
	}
}

func (h header) checkVersion() error {
	if h.Version > formatVersion {
		return fmt.Errorf("it has format version %d, and this Sluice reads up to %d; update Sluice", h.Version, formatVersion)
	}
	return nil
}

// Path returns the name that the output was to get.
func (u *Unfinished) Path() string { return u.name.path() }

// Count returns the units that the marks describe.
func (u *Unfinished) Count() int64 {
	if len(u.lines) == 0 {
		return 0
	}
	return u.lines[len(u.lines)-1].Count
}

// CutShort is what an output's JSON says of its early end.
type CutShort struct {
	Cause string `json:"cause"`
	Unit  string `json:"unit"`
	Lost  *int64 `json:"lost,omitempty"` // nil if nothing was left to count them
}

// CutShort describes the output's end after so many units.
func (u *Unfinished) CutShort(count int64) *CutShort {
	if u.Cause == nil {
		return &CutShort{Cause: "its writer was cut off", Unit: u.unit}
	}
	return &CutShort{u.Cause.Error(), u.unit, new(u.offered - count)}
}

// Main opens the output's main file again.
func (u *Unfinished) Main() (*File, error) {
	f, err := u.Open(string(u.name.Ending))
	if err == nil {
		f.room, _ = u.Spool(roomEnding) // which only some have
	}
	return f, err
}

// Open opens the file with an ending again.
func (u *Unfinished) Open(ending string) (*File, error) { return u.open(ending, 0) }

// Spool opens what File.Spool started.
func (u *Unfinished) Spool(ending string) (*File, error) {
	return u.Open(string(u.name.Ending) + ending)
}

// Sidecar opens the JSON, to be written over the room that it has reserved.
func (u *Unfinished) Sidecar() (*File, error) {
	f, err := u.open(Sidecar(string(u.name.Ending)), os.O_CREATE)
	if err == nil {
		f.offset, f.reserved = 0, 1
	}
	return f, err
}

func (u *Unfinished) open(ending string, flag int) (*File, error) {
	n := u.name
	n.Ending = escaped(ending)
	if at := slices.IndexFunc(u.opened, func(f *File) bool { return f.name == n }); at >= 0 {
		u.opened[at].offset = 0
		return u.opened[at], nil
	}
	if !n.staysInFolder() {
		return nil, fmt.Errorf("its journal names %q, which is not in its folder", n.file())
	}
	f := &File{name: n, unfinished: n.unfinished(u.id, unfinishedEnding)}
	if info, err := os.Lstat(f.unfinished); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", f.unfinished)
	}
	var err error
	if f.handle, err = Storage.Open(f.unfinished, os.O_RDWR|flag); err != nil {
		return nil, err
	}
	u.opened = append(u.opened, f)
	return f, nil
}

// verify keeps the marks up to the first whose bytes did not all reach the disk.
func (u *Unfinished) verify() error {
	for i, l := range u.lines {
		sound, err := u.holds(l)
		if err != nil {
			return err
		}
		if !sound {
			u.lines = u.lines[:i]
			break
		}
		u.Marks = append(u.Marks, l.Mark)
	}
	return nil
}

func (u *Unfinished) holds(l line) (bool, error) {
	var crc uint32
	for _, e := range l.Wrote {
		if l.number < u.synced {
			continue
		}
		f, err := u.Open(string(e.Ending))
		if err == nil && e.At >= 0 && e.Bytes >= 0 {
			crc, err = checksum(crc, f, e.At, e.Bytes)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return l.number < u.synced || crc == l.CRC, nil
}

// checkLengths refuses files that have lost what was synced, as a copy that was cut short has.
func (u *Unfinished) checkLengths() error {
	var end int64
	for _, l := range u.lines {
		for _, e := range l.Wrote {
			if e.Ending == u.name.Ending && l.number < u.synced {
				end = max(end, e.At+e.Bytes)
			}
		}
	}
	path := u.name.unfinished(u.id, unfinishedEnding)
	switch there := stampOf(path); {
	case there == nil && (u.synced > 0 || u.Cause != nil):
		return fmt.Errorf("%s is missing", path)
	case there != nil && there.Bytes < end:
		return fmt.Errorf("%s has %d bytes, but %d were written", path, there.Bytes, end)
	}
	return nil
}

// MayGiveWay reports whether the last frames may make room for the end of their file after an error. That is so
// only at the limit of a file's size, and for the stream's own writer, which would have had to refuse them.
func (u *Unfinished) MayGiveWay(err error) bool {
	return u.Cause != nil && errors.Is(err, syscall.EFBIG)
}

// GiveUp takes all after so many units out of the journal, before their bytes are overwritten.
func (u *Unfinished) GiveUp(count int64) error {
	at := slices.IndexFunc(u.lines, func(l line) bool { return l.Count > count })
	if at < 0 || u.lines[at].at >= u.journalEnd {
		return nil
	}
	u.journalEnd = u.lines[at].at
	if err := u.journal.Truncate(u.journalEnd); err != nil {
		return err
	}
	return u.journal.Sync()
}

// save names what the output holds, and replaces nothing. The caller closes the commit.
func (u *Unfinished) save(finish Finisher, spare func(int) int) (Saved, *commit, error) {
	saved := Saved{Intended: u.Path(), Unit: u.unit}
	moves, count, err := u.complete(finish)
	if err != nil {
		return saved, new(commit), err
	}
	c, err := nameFreely(moves, spare)
	if err == nil && len(moves) > 0 {
		saved.Path, saved.Count = c.Moves[len(c.Moves)-1].path(), count
	}
	return saved, c, err
}

func (u *Unfinished) complete(finish Finisher) (moves []move, count int64, err error) {
	if u.checkpoint != nil {
		for _, ending := range u.checkpoint.Endings {
			m := move{name: u.name}
			m.Ending = ending
			if m.From = escaped(m.unfinished(u.checkpoint.Checkpoint, unfinishedEnding)); !m.staysInFolder() || idOf(string(m.From)) != u.id {
				return nil, 0, errors.New("its checkpoint names the files of another output")
			}
			moves = append(moves, m)
		}
		return moves, u.checkpoint.Count, nil
	}
	if len(u.lines) == 0 {
		return nil, 0, nil
	}
	if err := cmp.Or(u.checkLengths(), u.verify()); err != nil || len(u.lines) == 0 {
		return nil, 0, err
	}
	if finish == nil {
		return nil, 0, fmt.Errorf("it holds %q, which this Sluice does not know", u.Holds)
	}
	files, count, err := finish(u)
	for _, f := range files {
		err = cmp.Or(err, f.settle(true))
		moves = append(moves, move{From: escaped(f.unfinished), name: f.name})
	}
	return moves, count, err
}

// removeOpened closes the files that were opened again, and perhaps removes those that got no name.
func (u *Unfinished) removeOpened(remove bool) {
	for _, f := range u.opened {
		if _ = f.close(); remove {
			f.remove()
		}
	}
}

// CheckHolds refuses marks that claim more things of a size than were written.
func (u *Unfinished) CheckHolds(things, bytesEach int64) error {
	var wrote int64
	for _, l := range u.lines {
		for _, e := range l.Wrote {
			wrote += e.Bytes
		}
	}
	if bytesEach < 1 || things < 0 || things > wrote/bytesEach {
		return errors.New("its marks describe more than was written")
	}
	return nil
}
