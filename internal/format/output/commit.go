package output

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/words"
)

// commit gives several files their names. No system does that in one step, so it
// takes all the old files away before it names the first new one: old and new never
// stand side by side. If a step fails it takes the others back, and if it is cut off,
// Salvage finishes it from the moves that it wrote down first.
type commit struct {
	header
	Moves []move `json:"moves"`

	sync   bool // wait for the disk
	kept   bool
	path   string // of the file that holds the moves
	handle Handle
	undone bool // it failed, and all is as it was
}

// move is the naming of one file.
type move struct {
	From escaped `json:"from,omitempty"` // nothing, for an old file that only goes
	name
	Seal     Seal   `json:"seal"`
	Replaces *stamp `json:"replaces,omitempty"`
	// Aside is where the file that it replaces waits.
	Aside escaped `json:"aside,omitempty"`
}

func (c *commit) run() error {
	c.undone = true
	if len(c.Moves) == 0 {
		return nil
	}
	c.dropStaleSidecars()
	if m := c.Moves[0]; len(c.Moves) == 1 && !c.kept {
		if m.Replaces != nil {
			return failure(m.path(), Storage.Rename(string(m.From), m.path()))
		}
		return failure(m.path(), renameToFree(string(m.From), m.path()))
	}
	// A full disk must not keep a recording from its name, and its journal can stand in.
	if err := c.writeDown(); err != nil && (!c.kept || !LacksRoom(err)) {
		return err
	}
	if err := c.move(); err != nil {
		if c.undone = c.undo() == nil; !c.undone {
			return fmt.Errorf("%w; %s", err, SalvageAdvice(filepath.Dir(c.path)))
		}
		return err
	}
	c.removeOld()
	return nil
}

// SalvageAdvice names the command that finishes what is left in a folder.
func SalvageAdvice(folder string) string {
	return "to finish that, run sluice salvage " + words.Shell(folder)
}

// dropStaleSidecars lets the JSON of a replaced file go with it, if the new file has none.
func (c *commit) dropStaleSidecars() {
	for _, m := range c.Moves {
		stale := m.name
		stale.Ending = escaped(Sidecar(string(m.Ending)))
		if m.Replaces != nil && startHolds(stale.path(), `"format_version"`) && !slices.ContainsFunc(c.Moves, func(m move) bool { return m.path() == stale.path() }) {
			c.Moves = slices.Insert(slices.Clone(c.Moves), 0, move{name: stale, Replaces: stampOf(stale.path())})
		}
	}
}

func (c *commit) writeDown() (err error) {
	last := c.Moves[len(c.Moves)-1]
	for i := range c.Moves {
		m := &c.Moves[i]
		if m.Replaces != nil {
			m.Aside = escaped(m.hidden(newID(), asideEnding))
		}
		if m.From != "" {
			if m.Seal, err = SealOf(string(m.From), false); err != nil {
				return failure(m.path(), err)
			}
		}
	}
	c.path = last.hidden(newID(), movesEnding)
	stored := commit{header: newHeader(movesKind), Moves: slices.Clone(c.Moves)}
	for i := range stored.Moves {
		m := &stored.Moves[i]
		m.From, m.Aside = relative(last.folder, m.From), relative(last.folder, m.Aside)
	}
	text, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	if c.handle, err = create(c.path, last.path()); err != nil {
		return err
	}
	_ = lock(c.handle)
	if _, err = c.handle.WriteAt(text, 0); err == nil && c.sync {
		err = cmp.Or(c.handle.Sync(), c.syncFolders())
	}
	return failure(last.path(), err)
}

// relative spells a path from a folder, so that the two can be moved together.
func relative(folder string, path escaped) escaped {
	resolved := func(folder string) string {
		target, _ := filepath.EvalSymlinks(cmp.Or(folder, "."))
		full, _ := filepath.Abs(target)
		return full
	}
	own, file := filepath.Split(string(path))
	if path == "" || own == folder {
		return escaped(file)
	}
	way, _ := filepath.Rel(resolved(folder), resolved(own))
	return escaped(filepath.Join(way, file))
}

func (c *commit) move() error {
	for _, m := range slices.Backward(c.Moves) {
		if m.Aside != "" {
			if err := Storage.Rename(m.path(), string(m.Aside)); err != nil && !errors.Is(err, os.ErrNotExist) {
				return failure(m.path(), err)
			}
		}
	}
	for _, m := range c.Moves {
		if m.From != "" {
			if err := renameToFree(string(m.From), m.path()); err != nil {
				return failure(m.path(), err)
			}
		}
	}
	if c.sync {
		return failure(c.Moves[len(c.Moves)-1].path(), c.syncFolders())
	}
	return nil
}

func (c *commit) syncFolders() (err error) {
	synced := map[string]bool{}
	for _, m := range c.Moves {
		if !synced[m.folder] {
			synced[m.folder], err = true, cmp.Or(err, syncPath(cmp.Or(m.folder, ".")))
		}
	}
	return err
}

// isNamed reports whether the name is the new file's.
func (m move) isNamed() bool {
	if from, err := os.Lstat(string(m.From)); err == nil {
		to, err := os.Lstat(m.path())
		return err == nil && os.SameFile(from, to)
	}
	seal, err := SealOf(m.path(), false)
	return m.From != "" && err == nil && seal.Matches(m.Seal)
}

// undo takes back as many moves as were made.
func (c *commit) undo() error {
	for _, m := range slices.Backward(c.Moves) {
		var err error
		switch {
		case !m.isNamed():
		case stampOf(string(m.From)) != nil:
			err = Storage.Remove(m.path())
		default:
			err = Storage.Rename(m.path(), string(m.From))
		}
		if err != nil {
			return err
		}
	}
	for _, m := range c.Moves {
		if m.Aside == "" || stampOf(string(m.Aside)) == nil {
			continue
		}
		err := renameToFree(string(m.Aside), m.path())
		if errors.Is(err, os.ErrExist) { // another command has replaced it meanwhile
			err = Storage.Remove(string(m.Aside))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *commit) removeOld() {
	for _, m := range c.Moves {
		if m.Aside != "" {
			_ = Storage.Remove(string(m.Aside))
		}
	}
}

// close removes the written moves if nothing needs them any more.
func (c *commit) close(remove bool) {
	if c.handle != nil {
		if remove {
			_ = Storage.Remove(c.path)
		}
		_ = c.handle.Close()
	}
}

// nameFreely commits moves under their own names or, if one of those is taken, under
// the next number at which all are free. spare is as in Keeping. The caller closes the commit.
func nameFreely(moves []move, spare func(i int) int) (*commit, error) {
	const mostTries = 1 << 20
	moves = slices.Clone(moves)
	for try := range mostTries {
		if !slices.ContainsFunc(moves, move.isBlocked) {
			c := &commit{Moves: slices.Clone(moves), sync: true, kept: true}
			for i, m := range c.Moves {
				if !m.Replaces.is(stampOf(m.path())) {
					c.Moves[i].Replaces = nil
				}
			}
			if err := c.run(); !errors.Is(err, os.ErrExist) || !c.undone {
				return c, err
			}
			c.close(true)
		}
		number := max(1, moves[0].Number) + 1
		if spare != nil {
			number = spare(try)
		}
		for i := range moves {
			moves[i].Number, moves[i].Replaces = number, nil
		}
	}
	return new(commit), failure(moves[0].path(), os.ErrExist)
}

func (m move) isBlocked() bool {
	there := stampOf(m.path())
	return there != nil && !m.Replaces.is(there)
}

// parseCommit reads the moves that were written down in a folder.
func parseCommit(folder string, text []byte) (*commit, error) {
	c := new(commit)
	if err := json.Unmarshal(text, c); err != nil {
		return nil, err
	}
	for i := range c.Moves {
		m := &c.Moves[i]
		from, aside := string(m.From), string(m.Aside)
		way, _ := filepath.Split(cmp.Or(from, aside))
		ours := from == "" || strings.HasSuffix(from, partialEnding) || strings.HasSuffix(from, unfinishedEnding)
		if !ours || aside != "" && !strings.HasSuffix(aside, asideEnding) || !m.staysInFolder() {
			return nil, errors.New("it names files that are not unfinished outputs")
		}
		m.folder = folder + way
		for _, path := range []*escaped{&m.From, &m.Aside} {
			if *path != "" {
				*path = escaped(m.folder + filepath.Base(string(*path)))
			}
		}
	}
	return c, nil
}
