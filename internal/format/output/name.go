package output

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// The endings of the files that are not outputs yet. An id stands before each.
const (
	partialEnding    = ".partial"    // hidden, since it can be made again
	movesEnding      = ".moves"      // hidden; those of a commit
	asideEnding      = ".old"        // after the name of the file that replaces it
	unfinishedEnding = ".unfinished" // of a kept output
	journalEnding    = ".journal"

	hiddenPrefix = ".sluice-"
	idLength     = 8
)

// name is a path that can move on to a later number: a.npy, a_2.npy and so on.
type name struct {
	folder string  // as the user wrote it, with its separator
	Stem   escaped `json:"stem"`
	Number int     `json:"number,omitempty"`
	Ending escaped `json:"ending"`
}

// nameOf splits a path that Numbered has given a number.
func nameOf(path string, number int) name {
	folder, file := filepath.Split(path)
	ending := filepath.Ext(file)
	stem, numbered := strings.CutSuffix(strings.TrimSuffix(file, ending), fmt.Sprint("_", number))
	if !numbered || number < 2 {
		stem, number = strings.TrimSuffix(file, ending), 0
	}
	return name{folder, escaped(stem), number, escaped(ending)}
}

// Numbered turns a.npy into a_2.npy and so on. The first number leaves it as it is.
func Numbered(path string, number int) string {
	n := nameOf(path, 0)
	n.Number = number
	return n.path()
}

func (n name) file() string {
	if n.Number < 2 {
		return string(n.Stem + n.Ending)
	}
	return fmt.Sprintf("%s_%d%s", n.Stem, n.Number, n.Ending)
}

func (n name) path() string { return n.folder + n.file() }

// label leaves room for an id and an ending within the 255 bytes of a file's name.
func (n name) label() string {
	const most = 200
	if file := n.file(); len(file) > most {
		return strings.ToValidUTF8(file[len(file)-most:], "")
	}
	return n.file()
}

func (n name) hidden(id, ending string) string {
	return n.folder + hiddenPrefix + n.label() + "-" + id + ending
}

func (n name) unfinished(id, ending string) string { return n.folder + n.label() + "." + id + ending }

// staysInFolder reports whether a name that was read from a file is only a name.
func (n name) staysInFolder() bool {
	return n.file() == filepath.Base(n.file()) && filepath.IsLocal(n.file())
}

// idOf returns the id in the name of a kept output's file, or nothing. A checkpoint adds its count to the id.
func idOf(path string) string {
	ending := filepath.Ext(path)
	id, _, _ := strings.Cut(strings.TrimPrefix(filepath.Ext(strings.TrimSuffix(path, ending)), "."), "-")
	if ending != unfinishedEnding && ending != journalEnding || len(id) != idLength || id != strings.ToUpper(id) {
		return ""
	}
	return id
}

// escaped is a name in JSON, which has no room for bytes that are not UTF-8.
type escaped string

func (e escaped) MarshalText() ([]byte, error) {
	return []byte((&url.URL{Path: string(e)}).EscapedPath()), nil
}

func (e *escaped) UnmarshalText(text []byte) error {
	plain, err := url.PathUnescape(string(text))
	*e = escaped(plain)
	return err
}

// stamp tells a file from another that has taken its name.
type stamp struct {
	Bytes    int64 `json:"bytes"`
	Modified int64 `json:"modified_ns"`
}

// stampOf returns nil if the name is free.
func stampOf(path string) *stamp {
	info, err := os.Lstat(path)
	if err != nil {
		return nil
	}
	return &stamp{info.Size(), info.ModTime().UnixNano()}
}

func (s *stamp) is(other *stamp) bool { return s != nil && other != nil && *s == *other }
