// Package inputs opens the files that a user names as one run, for the command
// and for Python.
package inputs

import (
	"fmt"
	"os"
	"slices"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
)

// Open opens one or more files as one run.
func Open(paths []string, o format.FrameOptions) (all frame.Source, err error) {
	var sources []frame.Source
	defer func() {
		for i := 0; err != nil && i < len(sources); i++ {
			_ = sources[i].Close()
		}
	}()
	var firstFiles []string
	for _, path := range paths {
		if kind, _ := format.KindOf(path); kind == format.Pedestal || kind == format.Histogram {
			return nil, fmt.Errorf("%s is a saved %s, not frames", path, kind)
		}
		src, err := format.OpenFrames(path, o)
		if err != nil {
			return nil, err
		}
		sources, firstFiles = append(sources, src), append(firstFiles, slices.Concat(src.Info().Files, []string{path})[0])
	}
	if err := CheckDistinct(paths, firstFiles); err != nil {
		return nil, err
	}
	return frame.Concat(sources[0], sources[1:]...)
}

// CheckDistinct refuses two paths that lead to one first file. A shell
// pattern easily names a run twice: by its master and by a data file.
func CheckDistinct(paths, firstFiles []string) error {
	var seen []os.FileInfo
	for i, name := range firstFiles {
		file, err := os.Stat(name)
		if err != nil {
			return err
		}
		if earlier := slices.IndexFunc(seen, func(other os.FileInfo) bool { return os.SameFile(file, other) }); earlier >= 0 {
			return fmt.Errorf("%s and %s belong to one run, whose frames would be counted twice; give it once", paths[earlier], paths[i])
		}
		seen = append(seen, file)
	}
	return nil
}
