// Package output creates files that get their name only when they are
// complete, and that never replace an input.
package output

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/option"
)

// Policy says what an output may replace.
type Policy struct {
	Force  bool     // replace an existing file
	Inputs []string // never replace these
}

// File is an output under a hidden name beside its final one. Name returns the
// hidden name, for libraries that open files themselves.
type File struct {
	*os.File
	path   string
	policy Policy
	done   bool
}

// Create checks that path may be written, and starts it.
func (p Policy) Create(path string) (*File, error) {
	if err := p.Check(path); err != nil {
		return nil, err
	}
	hidden := filepath.Join(filepath.Dir(path), ".sluice-"+rand.Text()[:10]+".partial")
	file, err := os.OpenFile(hidden, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot write %s: there is no folder %s that takes files", path, filepath.Dir(path))
	}
	if err != nil {
		return nil, failure(path, err)
	}
	return &File{File: file, path: path, policy: p}, nil
}

// Check returns an error if something at path must not be replaced.
func (p Policy) Check(path string) error {
	existing, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Lstat(path); err == nil && !p.Force {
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
	if !existing.Mode().IsRegular() {
		return fmt.Errorf("cannot write %s: it exists and is not a regular file", path)
	}
	if !p.Force {
		return fmt.Errorf("cannot write %s: %w; give %w to replace it", path, fs.ErrExist, option.Named("force"))
	}
	return nil
}

// failure names the output rather than its hidden file.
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

// Path returns the final name.
func (f *File) Path() string { return f.path }

func (f *File) Write(data []byte) (int, error) {
	n, err := f.File.Write(data)
	return n, failure(f.path, err)
}

// WriteAt writes at an offset.
func (f *File) WriteAt(data []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(data, offset)
	return n, failure(f.path, err)
}

// WriteJSON writes value as indented JSON.
func (f *File) WriteJSON(value any) error {
	encoder := json.NewEncoder(f)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// Discard removes the file unless it was committed. Defer it after Create.
func (f *File) Discard() {
	if f != nil && !f.done {
		f.done = true
		_ = f.Close()
		_ = os.Remove(f.Name())
	}
}

// Commit closes the files and then names them, in order. Put the main file
// last, so that it never appears without its companions.
//
// It does not wait for the disk. That would add half to the time of writing a
// large file, which can be made again, and readers refuse one that a power cut
// has left short.
func Commit(files ...*File) error {
	for _, f := range files {
		// Network file systems report a full disk only here.
		if err := f.Close(); err != nil {
			return failure(f.path, err)
		}
		if err := f.policy.Check(f.path); err != nil {
			return err
		}
	}
	for _, f := range files {
		if err := os.Rename(f.Name(), f.path); err != nil {
			return failure(f.path, err)
		}
		f.done = true
	}
	return nil
}

// Sidecar returns the name of the JSON file that describes the file at path.
func Sidecar(path string) string { return path + ".json" }

// NameError is an output whose extension names no format that could hold it.
type NameError struct {
	Path       string
	What       string // such as "a mask"
	Extensions []string
}

func (e NameError) Error() string {
	return fmt.Sprintf("cannot write %s: the name of %s ends in %s", e.Path, e.What, Choice(e.Extensions))
}

// Choice writes extensions as ".npy, .tif or .h5".
func Choice(extensions []string) string {
	last := len(extensions) - 1
	if last == 0 {
		return extensions[0]
	}
	return strings.Join(extensions[:last], ", ") + " or " + extensions[last]
}

// WrongName returns the NameError for path.
func WrongName(path, what string, extensions ...string) error {
	return NameError{path, what, extensions}
}

// CheckName returns a NameError unless path has one of the extensions, or is empty.
func CheckName(path, what string, extensions ...string) error {
	if path == "" || slices.Contains(extensions, strings.ToLower(filepath.Ext(path))) {
		return nil
	}
	return WrongName(path, what, extensions...)
}
