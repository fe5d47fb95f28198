// Package output creates files that get their name only when they are
// complete, and that never replace an input.
//
// The files of a Group get their names together. Before it moves any, a group
// writes down its moves, so that a commit that was cut off can be finished.
//
// What a stream gives cannot be made again, so its group is a kept one. Each of
// its outputs has a Journal, from which the whole frames that reached the disk
// become a valid file: at once if a write fails, and by Salvage after a kill.
package output

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluice-xray/sluice/internal/base/option"
)

// Policy says what an output may replace, and with what it appears.
type Policy struct {
	Force  bool     // replace an existing file
	Inputs []string // never replace these
	Group  *Group   // if set, the file gets its name when that is committed
}

// File is an output under an unfinished name beside its final one. A kept file returns no errors of
// the disk, so that a stream's other outputs go on. Its journal has the first, and it is not written after that.
type File struct {
	handle     Handle // nil once closed
	name       name
	unfinished string
	policy     Policy
	found      *stamp   // what had the name at the start
	journal    *Journal // nil unless the group is kept
	noted      bool     // the journal notes its writes
	offset     int64
	ahead      int64 // where WriteAhead got to
	reserved   int64
	allocated  bool
	room       *File // for its end
	done       bool  // it is a group's now, or discarded
}

// Create checks that path may be written, and starts it. In a kept group a name
// that is taken is no error, since the file can move to the next one.
func (p Policy) Create(path string) (*File, error) {
	g := p.Group
	switch {
	case g != nil && g.checkpointOf != nil:
		return p.start(g.checkpointOf.name, g.id, nil)
	case g != nil && g.keeping != nil:
		j := g.startJournal(nameOf(path, g.keeping.Number))
		return p.start(j.name, j.id, j)
	}
	if err := p.Check(path); err != nil {
		return nil, err
	}
	return p.start(nameOf(path, 0), "", nil)
}

func newID() string { return rand.Text()[:idLength] }

// start takes the id of a kept output, or none.
func (p Policy) start(n name, id string, j *Journal) (*File, error) {
	f := &File{name: n, unfinished: n.unfinished(id, unfinishedEnding), policy: p, journal: j, found: stampOf(n.path())}
	if id == "" {
		f.unfinished = n.hidden(newID(), partialEnding)
	}
	if j == nil {
		var err error
		if f.handle, err = create(f.unfinished, n.path()); err != nil {
			return nil, err
		}
		return f, nil
	}
	if _, err := os.Lstat(n.path()); !errors.Is(err, fs.ErrNotExist) {
		j.Fail(failure(n.path(), err))
	}
	if j.Err() == nil {
		var err error
		f.handle, err = create(f.unfinished, j.name.path())
		j.Fail(err)
	}
	j.adopt(f)
	return f, nil
}

// create makes a new file on behalf of the output at path.
func create(file, path string) (Handle, error) {
	handle, err := Storage.Open(file, os.O_RDWR|os.O_CREATE|os.O_EXCL)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot write %s: there is no folder %s that takes files", path, filepath.Dir(path))
	}
	return handle, failure(path, err)
}

// Beside starts a file that belongs to f, and whose name has an ending of its own in place of f's extension.
func (f *File) Beside(ending string) (*File, error) {
	n, g := f.name, f.policy.Group
	n.Ending = escaped(ending)
	switch {
	case f.journal != nil:
		return f.policy.start(n, f.journal.id, f.journal)
	case g != nil && g.checkpointOf != nil:
		return f.policy.start(n, g.id, nil)
	}
	return f.policy.Create(n.path())
}

// Sidecar starts the JSON that describes f.
func (f *File) Sidecar() (*File, error) { return f.Beside(Sidecar(string(f.name.Ending))) }

// Sidecar returns the name of the JSON file that describes the file at path.
func Sidecar(path string) string { return path + ".json" }

// RecordingMark stands near the start of a recording, or of its JSON.
const RecordingMark = "sluice_recording"

// Check returns an error if something at path must not be replaced.
func (p Policy) Check(path string) error {
	existing, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if link, err := os.Lstat(path); err == nil && link.Mode()&fs.ModeSymlink != 0 && !p.Force {
			return fmt.Errorf("cannot write %s: it is a link to nothing; give %w to replace it", path, option.Named("force"))
		}
		return nil
	}
	if err != nil {
		return failure(path, err)
	}
	for _, input := range p.Inputs {
		if info, err := os.Stat(input); err == nil && os.SameFile(info, existing) {
			return fmt.Errorf("cannot write %s: it is an input", path)
		}
	}
	switch {
	case !existing.Mode().IsRegular():
		return fmt.Errorf("cannot write %s: it exists and is not a regular file", path)
	case p.Force:
		return nil
	case startHolds(path, RecordingMark) || startHolds(Sidecar(path), RecordingMark):
		return fmt.Errorf("cannot write %s: %w, and it is a recording; choose another name", path, fs.ErrExist)
	}
	return fmt.Errorf("cannot write %s: %w; give %w to replace it", path, fs.ErrExist, option.Named("force"))
}

// startHolds reports whether a regular file has the text within its first 4 KiB.
func startHolds(path, text string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 4096))
	return bytes.Contains(start, []byte(text))
}

// failure names the output rather than its unfinished file.
func failure(path string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	} else if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		err = linkErr.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}

func (f *File) failure(err error) error {
	switch {
	case err == nil:
	case f.journal != nil:
		f.journal.Fail(failure(f.journal.name.path(), err))
	default:
		return failure(f.Path(), err)
	}
	return nil
}

func (f *File) hasFailed() bool { return f.journal != nil && f.journal.Err() != nil }

// Path returns the final name.
func (f *File) Path() string { return f.name.path() }

// Journal returns nil unless the file is of a kept group.
func (f *File) Journal() *Journal { return f.journal }

func (f *File) Write(data []byte) (int, error) {
	if end := f.offset + int64(len(data)); f.ahead > 0 && end <= f.ahead {
		f.journal.note(f, f.offset, data)
		f.offset = end
		return len(data), nil
	}
	n, err := f.WriteAt(data, f.offset)
	f.offset += int64(n)
	return n, err
}

// WriteAhead hands the system in one call what the next Writes to a kept file will bring. After
// each call a goroutine has to wait for a core again, which a busy stage makes a long wait.
// If it fails, so will the Write that meets the cause.
func (f *File) WriteAhead(data []byte) {
	if !f.hasFailed() {
		n, _ := f.handle.WriteAt(data, f.offset)
		f.ahead = f.offset + int64(n)
	}
}

// WriteAt writes at an offset.
func (f *File) WriteAt(data []byte, offset int64) (int, error) {
	if f.hasFailed() {
		return len(data), nil
	} else if f.handle == nil {
		return 0, failure(f.Path(), fs.ErrClosed)
	}
	n, err := f.handle.WriteAt(data, offset)
	if f.noted && err == nil {
		f.journal.note(f, offset, data)
	}
	if err := f.failure(err); err != nil {
		return n, err
	}
	return len(data), nil
}

// ReadAt reads back what was written.
func (f *File) ReadAt(into []byte, offset int64) (int, error) { return f.handle.ReadAt(into, offset) }

// Truncate ends the file at a size.
func (f *File) Truncate(size int64) error {
	if f.hasFailed() {
		return nil
	}
	return f.failure(f.handle.Truncate(size))
}

// WriteJSON writes value as indented JSON.
func (f *File) WriteJSON(value any) error {
	encoder := json.NewEncoder(f)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// Discard removes the file unless it was committed. Defer it after Create.
// A kept file stays, for its group to save what it holds.
func (f *File) Discard() {
	if f != nil && !f.done && f.journal == nil {
		f.remove()
	}
}

func (f *File) remove() {
	f.done = true
	_ = f.close()
	_ = Storage.Remove(f.unfinished)
}

func (f *File) close() error {
	if f.handle == nil {
		return nil
	}
	handle := f.handle
	f.handle = nil
	return f.failure(handle.Close())
}

// settle ends the writing, and perhaps waits for the disk. Network file systems report a full disk only here.
func (f *File) settle(sync bool) (err error) {
	if f.hasFailed() {
		return nil
	} else if f.allocated {
		f.trim()
	}
	if f.reserved > 0 {
		err, f.reserved = f.Truncate(f.offset), 0
	}
	switch {
	case err != nil || !sync:
	case f.handle != nil:
		err = f.failure(f.handle.Sync())
	default:
		err = f.failure(syncPath(f.unfinished))
	}
	return errors.Join(err, f.close())
}
