package format

import (
	"fmt"
	"os"
	"path/filepath"
)

// Locate finds a file or a set of frames that another file's settings name: from the current folder, from
// that file's folder, or else beside it.
func Locate(name, namedBy string) (string, error) {
	for _, path := range []string{name, filepath.Join(filepath.Dir(namedBy), name), filepath.Join(filepath.Dir(namedBy), filepath.Base(name))} {
		if file, err := os.Stat(FileOf(path)); err == nil && file.Mode().IsRegular() || FindsFrames(path) {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is neither there nor beside %s", name, namedBy)
}
