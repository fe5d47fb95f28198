package output

import (
	"fmt"
	"slices"
)

// JournalOf returns the journal of a kept group's output, and otherwise nil.
func JournalOf(g *Group, path string) *Journal {
	if g != nil {
		if at := slices.IndexFunc(g.journals, func(j *Journal) bool { return j.name.path() == path }); at >= 0 {
			return g.journals[at]
		}
	}
	return nil
}

// Checkpoint returns a group in which to write the output as it stands after so many
// frames. Its Commit names nothing, but leaves the files for the case that the output
// itself is never completed. One checkpoint is written at a time.
func (j *Journal) Checkpoint(frames int64) *Group {
	j.checkpoints++
	j.Reached(frames)
	return &Group{checkpointOf: j, id: fmt.Sprint(j.id, "-", j.checkpoints), frames: frames}
}

// Reached says how many frames the output should hold.
func (j *Journal) Reached(frames int64) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.offered = frames
}

func (g *Group) commitCheckpoint() error {
	j, line := g.checkpointOf, entry{Checkpoint: g.id, Count: g.frames}
	if err := j.Err(); err != nil {
		return err
	}
	for _, f := range g.files {
		if err := f.settle(true); err != nil {
			return err
		}
		line.Endings = append(line.Endings, f.name.Ending)
	}
	if err := failure(j.name.path(), j.syncFolder()); err != nil {
		return err
	}
	if err := j.append(line); err != nil {
		return err
	}
	// The last one goes only when the disk has the line that replaces it.
	last := j.checkpoint
	j.checkpoint, g.files = slices.Concat(last, g.files), nil
	if err := j.handle.Sync(); err != nil {
		return failure(j.name.path(), err)
	}
	for _, f := range last {
		f.remove()
	}
	j.checkpoint = j.checkpoint[len(last):]
	return nil
}
