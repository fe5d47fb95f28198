package output

import (
	"errors"
	"io/fs"
	"slices"
)

// Group is outputs that appear all together or not at all. The zero Group is ready.
type Group struct {
	files []*File // complete, and waiting for their names

	keeping  *Keeping // nil unless the group is kept
	journals []*Journal

	// The group is a checkpoint of a kept output, if these are set.
	checkpointOf *Journal
	id           string
	frames       int64
}

// Commit ends the writing of files of one policy, and names them in order: now,
// or with their group. Put the main file last, so that it never appears without
// its companions.
func Commit(files ...*File) error {
	if len(files) == 0 {
		return nil
	}
	for _, f := range files {
		f.done = true
	}
	if g := files[0].policy.Group; g != nil {
		g.files = append(g.files, files...)
		return nil
	}
	return (&Group{files: files}).Commit()
}

// Commit names the files of the writers that have been committed. If it fails, all names are as they were.
//
// It waits for the disk only if a file is replaced. Otherwise that would add half to the time of
// writing a large file, which can be made again.
func (g *Group) Commit() (err error) {
	defer g.Discard()
	if g.checkpointOf != nil {
		return g.commitCheckpoint()
	}
	// A second try meets the file of a command that was a moment faster, and refuses or replaces it.
	for range 2 {
		if err = g.tryCommit(); !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	return err
}

func (g *Group) tryCommit() error {
	c := commit{}
	for _, f := range g.files {
		if err := f.policy.Check(f.Path()); err != nil {
			return err
		}
		m := move{From: escaped(f.unfinished), name: f.name}
		if f.policy.Force {
			m.Replaces = stampOf(f.Path())
		}
		c.Moves = append(c.Moves, m)
	}
	// A JSON whose file is gone is no result to protect, so it keeps no other file waiting.
	c.sync = slices.ContainsFunc(c.Moves, func(m move) bool {
		return m.Replaces != nil && !slices.ContainsFunc(c.Moves, func(described move) bool { return Sidecar(described.path()) == m.path() })
	})
	for i, f := range g.files {
		if err := f.settle(c.sync || c.Moves[i].Replaces != nil); err != nil {
			return err
		}
	}
	err := c.run()
	c.close(err == nil || c.undone)
	if err == nil || !c.undone { // and then Salvage needs them
		g.files = nil
	}
	return err
}

// Discard removes the files that Commit has not named. Defer it.
func (g *Group) Discard() {
	for _, f := range g.files {
		f.remove()
	}
	g.files = nil
}
