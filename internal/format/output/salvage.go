package output

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Salvaged is what Salvage did in a folder.
type Salvaged struct {
	Saved []Saved
	// Named are the complete files of commands that were cut off while naming them.
	Named  []string
	InUse  []string // the outputs that a command is still writing
	Left   []string // unfinished files that no journal describes
	Failed []error
}

// Salvage finishes what was cut off in a folder. It replaces no file that the command
// would not have, and leaves whatever it cannot finish as it is.
func Salvage(ctx context.Context, folder string, finishers map[string]Finisher) (s Salvaged, err error) {
	for _, step := range []struct {
		ending string
		do     func(l listing, path string) error
	}{
		{movesEnding, s.finishCommit},
		{journalEnding, func(l listing, path string) error { return s.finishJournal(l, path, finishers) }},
	} {
		l, err := list(folder)
		if err != nil {
			return s, err
		}
		for _, path := range l.ending(step.ending) {
			if ctx.Err() != nil {
				return s, context.Cause(ctx)
			}
			if err := step.do(l, path); err != nil {
				s.Failed = append(s.Failed, fmt.Errorf("%s: %w", path, err))
			}
		}
	}
	l, err := list(folder)
	for _, path := range l.paths {
		if own := l.byID[idOf(path)]; filepath.Ext(path) != movesEnding && !slices.ContainsFunc(own, isJournal) {
			s.Left = append(s.Left, path)
		}
	}
	return s, err
}

// Waiting returns the names of the kept outputs in a folder that Salvage would finish.
func Waiting(folder string) (paths []string) {
	l, _ := list(folder)
	for _, path := range l.ending(journalEnding) {
		handle, first, err := take(path, 1<<16)
		if err != nil {
			continue
		}
		_ = handle.Close()
		if u, err := parseJournal(path, first); err == nil {
			paths = append(paths, u.Path())
		}
	}
	return paths
}

// listing is the files in a folder that are not outputs yet.
type listing struct {
	paths []string
	byID  map[string][]string
}

func list(folder string) (listing, error) {
	entries, err := os.ReadDir(cmp.Or(folder, "."))
	if folder != "" && !os.IsPathSeparator(folder[len(folder)-1]) {
		folder += string(filepath.Separator)
	}
	l := listing{byID: map[string][]string{}}
	for _, e := range entries {
		path, id := folder+e.Name(), idOf(e.Name())
		hidden := strings.HasPrefix(e.Name(), hiddenPrefix) && slices.Contains([]string{partialEnding, movesEnding, asideEnding}, filepath.Ext(path))
		if !e.Type().IsRegular() || id == "" && !hidden {
			continue
		}
		if l.paths = append(l.paths, path); id != "" {
			l.byID[id] = append(l.byID[id], path)
		}
	}
	return l, err
}

func isJournal(path string) bool { return filepath.Ext(path) == journalEnding }

func (l listing) ending(ending string) []string {
	return slices.DeleteFunc(slices.Clone(l.paths), func(path string) bool { return filepath.Ext(path) != ending })
}

// removeAll removes a kept output's unfinished files, and last its journal.
func (l listing) removeAll(id string) {
	for _, last := range []bool{false, true} {
		for _, path := range l.byID[id] {
			if isJournal(path) == last {
				_ = Storage.Remove(path)
			}
		}
	}
}

var errInUse = errors.New("a command is still writing it")

// silence is how long a journal must have rested if no lock can show that its writer is gone.
const silence = time.Minute

// take locks a journal or written moves, and reads at most so many bytes. It returns those with errInUse too.
func take(path string, most int64) (Handle, []byte, error) {
	handle, err := Storage.Open(path, os.O_RDWR)
	if err != nil {
		return nil, nil, err
	}
	lockErr := lock(handle)
	text, err := io.ReadAll(io.NewSectionReader(handle, 0, most))
	info, statErr := handle.Stat()
	if err = cmp.Or(err, statErr); err == nil {
		var h header
		_ = json.NewDecoder(bytes.NewReader(text)).Decode(&h)
		// Locks may not reach from one machine to another.
		proven := lockErr == nil && (h.Host == "" || h.Host == newHeader("").Host)
		if errors.Is(lockErr, syscall.EWOULDBLOCK) || !proven && time.Since(info.ModTime()) < silence {
			err = errInUse
		}
	}
	if err != nil {
		_ = handle.Close()
	}
	return handle, text, err
}

// maxJournalBytes is days of frames at any detector's rate.
const maxJournalBytes = 16 << 30

func (s *Salvaged) finishJournal(l listing, path string, finishers map[string]Finisher) error {
	if info, err := os.Stat(path); err == nil && info.Size() > maxJournalBytes {
		return fmt.Errorf("its %d bytes are past the limit of %d", info.Size(), int64(maxJournalBytes))
	}
	handle, text, err := take(path, maxJournalBytes)
	u, parseErr := parseJournal(path, text)
	if errors.Is(err, errInUse) {
		if parseErr == nil {
			path = u.Path()
		}
		s.InUse = append(s.InUse, path)
		return nil
	} else if err != nil {
		return err
	}
	defer handle.Close()
	if id := idOf(path); parseErr != nil {
		if len(l.byID[id]) > 1 || bytes.Contains(text, []byte("\n")) {
			return parseErr
		}
		l.removeAll(id) // it was cut off before its output had a file
		return nil
	}
	saved, c, err := u.save(finishers[u.Holds], nil)
	u.removeOpened(false)
	if err == nil {
		l.removeAll(u.id)
		s.Saved = append(s.Saved, saved)
	}
	c.close(err == nil || c.undone)
	return err
}

// maxMovesBytes is room for thousands of files.
const maxMovesBytes = 16 << 20

func (s *Salvaged) finishCommit(_ listing, path string) error {
	handle, text, err := take(path, maxMovesBytes)
	if errors.Is(err, errInUse) {
		return nil
	} else if err != nil {
		return err
	}
	defer handle.Close()
	if !json.Valid(text) { // it was cut off before its first move
		return Storage.Remove(path)
	}
	folder, _ := filepath.Split(path)
	old, err := parseCommit(folder, text)
	if err != nil {
		return err
	}
	if err := old.checkVersion(); err != nil {
		return err
	}
	moves := slices.DeleteFunc(slices.Clone(old.Moves), func(m move) bool { return m.From == "" })
	if len(moves) == 0 {
		return errors.New("it names no file")
	}
	done := old
	if slices.ContainsFunc(moves, func(m move) bool { return stampOf(string(m.From)) != nil }) {
		if err := old.undo(); err != nil {
			return err
		}
		if slices.ContainsFunc(moves, func(m move) bool {
			seal, err := SealOf(string(m.From), false)
			return err != nil || !seal.Matches(m.Seal)
		}) {
			return Storage.Remove(path) // they are not all whole, so the old files stay
		}
		for i := range moves {
			moves[i].Aside = ""
		}
		if done, err = nameFreely(moves, nil); err != nil {
			done.close(done.undone)
			return err
		}
	}
	done.removeOld()
	for _, m := range done.Moves {
		if id := idOf(string(m.From)); id != "" {
			own, _ := list(m.folder)
			own.removeAll(id)
		}
		if m.From != "" && m.isNamed() {
			s.Named = append(s.Named, m.path())
		}
	}
	err = Storage.Remove(path)
	done.close(true)
	return err
}
