package output

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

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
