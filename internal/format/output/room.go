package output

import "cmp"

// SidecarRoom is enough for the JSON of an output that was cut short, but for its settings and its runs.
const SidecarRoom = 4096

// roomEnding is that of a file of zeros, which holds the room for the end of an output.
const roomEnding = ".room"

// Reserve takes room for so many bytes of a kept file before they are written, so that they will fit a disk that fills meanwhile.
func (f *File) Reserve(bytes int64) {
	if bytes > f.reserved {
		n, _ := f.WriteAt(make([]byte, bytes+bytes/8-f.reserved), f.reserved)
		f.reserved += int64(n)
	}
}

// ReserveEnd holds room for the bytes that will end a kept file, after however many frames, until ReleaseEnd.
func (f *File) ReserveEnd(bytes int64) {
	if f.room == nil && bytes > 0 {
		f.room, _ = f.Beside(string(f.name.Ending) + roomEnding)
	}
	if f.room != nil {
		f.room.Reserve(bytes)
	}
}

// ReleaseEnd gives that room back. Write the end at once, before another program takes it.
func (f *File) ReleaseEnd() {
	if f.room != nil {
		_ = f.room.Truncate(0)
	}
}

// Allocate takes the room for an output that is written only at its stream's end, and for its JSON. It
// returns an error if the disk lacks that now. Where a file system cannot do it quickly, it takes none for the output.
func (j *Journal) Allocate(bytes, sidecarBytes int64) error {
	if j.Err() != nil {
		return nil // which has been told
	}
	j.mutex.Lock()
	main, sidecar := j.files[0], j.files[1]
	j.mutex.Unlock()
	main.allocated = true
	err := allocate(main.handle, bytes)
	if err := cmp.Or(err, allocate(sidecar.handle, sidecarBytes)); LacksRoom(err) {
		main.trim()
		return failure(main.Path(), err)
	}
	sidecar.allocated = true
	return nil
}

// trim gives back what was allocated past the end.
func (f *File) trim() {
	if info, err := f.handle.Stat(); err == nil && f.allocated {
		_ = f.handle.Truncate(info.Size())
	}
}
