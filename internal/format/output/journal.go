package output

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"sync"
	"time"
)

// The kinds of the files that this package writes for Salvage, and their format version.
const (
	journalKind   = "journal"
	movesKind     = "moves"
	formatVersion = 1
)

type header struct {
	Kind    string `json:"kind,omitempty"`
	Version int    `json:"format_version,omitempty"`
	Host    string `json:"host,omitempty"`
}

func newHeader(kind string) header {
	host, _ := os.Hostname()
	return header{kind, formatVersion, host}
}

// entry is a line of a journal, and has one of these groups of fields.
type entry struct {
	// The first line.
	header
	Name *name `json:"name,omitempty"`

	// What the output holds, in the writer's own terms.
	Holds string          `json:"holds,omitempty"`
	Unit  string          `json:"unit,omitempty"`
	Start json.RawMessage `json:"start,omitempty"`

	// More of it has been written. Count is the total so far.
	Count int64           `json:"count,omitempty"`
	Mark  json.RawMessage `json:"mark,omitempty"`
	Wrote []extent        `json:"wrote,omitempty"`
	CRC   uint32          `json:"crc32,omitempty"`

	// A checkpoint of Count frames is on the disk, as files with this id and these endings.
	Checkpoint string    `json:"checkpoint,omitempty"`
	Endings    []escaped `json:"endings,omitempty"`

	// All that this many lines describe is on the disk.
	Synced int `json:"synced,omitempty"`
}

// extent is a stretch of the file with an ending.
type extent struct {
	Ending escaped `json:"in"`
	At     int64   `json:"at"`
	Bytes  int64   `json:"bytes"`
}

// Journal is the lines of JSON beside a kept output that say what its files hold. A line
// follows the writes that it describes, so it is true after a kill. After a power cut it
// is true if a later line says that it was synced, or if its checksum holds.
type Journal struct {
	name    name
	id      string
	handle  Handle
	keeping *Keeping
	finish  Finisher
	stop    chan struct{}

	// These are the writer's.
	wrote []extent
	crc   uint32
	count int64
	unit  string
	// Known is what a stage knows of the output before its first frame, for the writer to put into Contents.Start.
	Known any

	syncing sync.Mutex // held for a whole Sync
	unsound bool       // a sync has failed, and a later one could only seem to succeed

	mutex       sync.Mutex
	files       []*File
	retiring    []*File // spools that the next mark makes needless
	retired     []*File // and those that the next sync does
	newFiles    bool
	end         int64
	lines       int
	synced      int
	unwritten   []byte // the last line, if the disk did not take it
	offered     int64
	err         error
	checkpoint  []*File
	checkpoints int
}

// startJournal returns one that has failed if the disk does not take it.
func (g *Group) startJournal(n name) *Journal {
	j := &Journal{name: n, id: newID(), keeping: g.keeping, stop: make(chan struct{}), unit: "frame"}
	g.journals = append(g.journals, j)
	var err error
	if j.handle, err = create(j.path(), n.path()); err == nil {
		_ = lock(j.handle) // where there are no locks, Salvage goes by the journal's age
		err = j.append(entry{header: newHeader(journalKind), Name: &n})
	}
	if j.Fail(err); err == nil {
		go j.keepSynced()
	}
	return j
}

func (j *Journal) path() string { return j.name.unfinished(j.id, journalEnding) }

func (j *Journal) adopt(f *File) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.files, j.newFiles = append(j.files, f), true
}

// append adds a line, unless an earlier one could not be added.
func (j *Journal) append(e entry) error {
	line, err := json.Marshal(e)
	if err != nil {
		return failure(j.name.path(), err)
	}
	line = append(line, '\n')
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if j.unwritten == nil {
		if _, err = j.handle.WriteAt(line, j.end); err == nil {
			j.end, j.lines = j.end+int64(len(line)), j.lines+1
			if e.Mark != nil {
				j.retired, j.retiring = append(j.retired, j.retiring...), nil
			}
			return nil
		}
		err = failure(j.name.path(), err)
	}
	if e.Mark != nil {
		j.unwritten = append(j.unwritten, line...)
	}
	return cmp.Or(err, j.err, failure(j.name.path(), io.ErrShortWrite))
}

// Contents says how an output grows.
type Contents struct {
	Holds string // by which Salvage chooses the Finisher
	Unit  string // what is counted, such as "frame"
	Start any    // what the Finisher needs besides the marks
	// Finish is the Finisher for when a write fails.
	Finish Finisher
	// Files are those that grow. What they hold so far is their Finisher's to write again.
	Files []*File
}

// Begin says what the output holds, before the first Add. A failure shows in Err.
func (j *Journal) Begin(c Contents) {
	if j.finish, j.unit = c.Finish, c.Unit; j.Err() != nil {
		return
	}
	for _, f := range c.Files {
		j.follow(f)
	}
	start, err := json.Marshal(c.Start)
	if err == nil {
		err = j.append(entry{Holds: c.Holds, Unit: c.Unit, Start: start})
	}
	j.Fail(err)
}

func (j *Journal) follow(f *File) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	f.noted = true
}

// IsRecording reports whether the output is a detector's own frames.
func (j *Journal) IsRecording() bool { return j != nil && j.keeping.Recording }

func (j *Journal) note(f *File, offset int64, data []byte) {
	j.crc = crc32.Update(j.crc, crc32.IEEETable, data)
	if last := len(j.wrote) - 1; last >= 0 && j.wrote[last].Ending == f.name.Ending && j.wrote[last].At+j.wrote[last].Bytes == offset {
		j.wrote[last].Bytes += int64(len(data))
	} else if len(data) > 0 {
		j.wrote = append(j.wrote, extent{f.name.Ending, offset, int64(len(data))})
	}
}

// Batch is some frames for Add.
type Batch struct {
	Frames int
	// Units counts what the first so many frames hold. If it is nil, the unit is the frame.
	Units func(frames int) int64
	// Write hands all of a frame to the system. It never changes a byte that an earlier frame wrote.
	Write func(frame int) error
	// Mark describes the first so many frames, which were written whole.
	Mark func(frames int) any
}

// Add writes frames until one fails. From then on it only counts them as lost, so
// that the stream's other outputs go on.
func (j *Journal) Add(b Batch) {
	if b.Units == nil {
		b.Units = func(frames int) int64 { return int64(frames) }
	}
	j.mutex.Lock()
	j.offered += b.Units(b.Frames)
	err := j.err
	j.mutex.Unlock()
	if err != nil {
		return
	}
	whole := 0
	for ; whole < b.Frames; whole++ {
		extents, crc, last := len(j.wrote), j.crc, extent{}
		if extents > 0 {
			last = j.wrote[extents-1]
		}
		if err = cmp.Or(b.Write(whole), j.Err()); err != nil {
			if j.wrote, j.crc = j.wrote[:extents], crc; extents > 0 {
				j.wrote[extents-1] = last
			}
			j.Fail(err)
			break
		}
	}
	if whole == 0 {
		return
	}
	j.count += b.Units(whole)
	mark, err := json.Marshal(b.Mark(whole))
	if err == nil {
		err = j.append(entry{Count: j.count, Mark: mark, Wrote: j.wrote, CRC: j.crc})
	}
	for i := 0; j.keeping.Grown != nil && i < len(j.wrote); i++ {
		j.keeping.Grown.Add(j.wrote[i].Bytes)
	}
	j.wrote, j.crc = j.wrote[:0], 0
	j.Fail(err)
}

// Fail ends the output's writing, if there is an error. Its group then saves what it holds.
func (j *Journal) Fail(err error) {
	j.mutex.Lock()
	first := err != nil && j.err == nil
	if first {
		j.err = err
	}
	j.mutex.Unlock()
	if first && j.keeping.Failed != nil {
		j.keeping.Failed(err)
	}
}

// Warn tells the user of a risk to the output.
func (j *Journal) Warn(err error) {
	if j.keeping.Warn != nil {
		j.keeping.Warn(err)
	}
}

// Attempt completes an output, unless it has failed. With a journal a failure is the group's
// to deal with, so that the stream's other outputs are completed too. Without one it is returned.
func (j *Journal) Attempt(complete func() error) error {
	if j == nil {
		return complete()
	}
	if j.Err() == nil {
		j.Fail(complete())
	}
	return nil
}

// Err returns the first failure.
func (j *Journal) Err() error {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.err
}

// Spool starts a file for what a writer holds back from its output.
func (f *File) Spool(ending string) *File {
	spool, _ := f.Beside(string(f.name.Ending) + ending)
	f.journal.follow(spool)
	return spool
}

// Retire has a spool removed, once the output that holds its contents is on the disk.
func (f *File) Retire() {
	j := f.journal
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.retiring = append(j.retiring, f)
}

// slowSync leaves ten seconds unsynced: those of one sync, of the pause, and of the next sync.
const slowSync = 4500 * time.Millisecond

func (j *Journal) keepSynced() {
	ticker := time.NewTicker(cmp.Or(j.keeping.SyncEvery, time.Second))
	defer ticker.Stop()
	for told := false; ; {
		select {
		case <-j.stop:
			return
		case <-ticker.C:
		}
		start := time.Now()
		_ = os.Chtimes(j.path(), start, start) // a sign of life for other machines
		j.Sync()
		if took := time.Since(start); took > slowSync && !told {
			told = true
			j.Warn(fmt.Errorf("the disk of %s is %.0f s behind, so a power cut would lose more than the last 10 s", j.name.path(), took.Seconds()))
		}
	}
}

// Sync waits until all that was added is on the disk. The journal does that by itself each second.
func (j *Journal) Sync() {
	j.syncing.Lock()
	defer j.syncing.Unlock()
	j.mutex.Lock()
	lines, retired, newFiles := j.lines, j.retired, j.newFiles
	growing := slices.DeleteFunc(slices.Clone(j.files), func(f *File) bool { return !f.noted || f.handle == nil || slices.Contains(retired, f) })
	idle := lines == j.synced || j.handle == nil
	if !idle {
		j.synced, j.newFiles = lines, false
	}
	j.mutex.Unlock()
	if idle || j.unsound {
		return
	}
	var err error
	for _, f := range growing {
		err = cmp.Or(err, f.handle.Sync())
	}
	if err == nil && newFiles {
		err = j.syncFolder()
	}
	if j.unsound = err != nil; j.unsound {
		j.Fail(failure(j.name.path(), err))
		return
	}
	// Without this line, the marks still have their checksums.
	noted := j.append(entry{Synced: lines}) == nil
	if err := j.handle.Sync(); err != nil {
		j.unsound = true
		j.Fail(failure(j.name.path(), err))
		return
	}
	if !noted {
		return
	}
	j.mutex.Lock()
	if j.lines == lines+1 {
		j.synced++
	}
	j.retired = j.retired[len(retired):]
	j.files = slices.DeleteFunc(j.files, func(f *File) bool { return slices.Contains(retired, f) })
	j.mutex.Unlock()
	for _, f := range retired {
		f.remove()
	}
}

// syncFolder passes over a folder that was renamed, in which the files go on growing.
func (j *Journal) syncFolder() error {
	if err := syncPath(cmp.Or(j.name.folder, ".")); !os.IsNotExist(err) {
		return err
	}
	return nil
}

// release ends the journal, and removes it and its files if nothing needs them any more.
func (j *Journal) release(remove bool) {
	close(j.stop)
	j.syncing.Lock()
	defer j.syncing.Unlock()
	for _, f := range slices.Concat(j.files, j.checkpoint) {
		if _ = f.close(); remove {
			f.remove()
		}
	}
	if j.handle == nil {
		return
	} else if remove {
		_ = Storage.Remove(j.path())
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	_ = j.handle.Close()
	j.handle = nil
}
