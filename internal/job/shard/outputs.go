package shard

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Output is one of the files that a job writes. Each task writes a part of it.
type Output struct {
	Option    string // that names it, in the stage and in merge
	Extension string // of its parts
}

// The parts of a job's first output are called part-0000.clust, and those of further ones part-0000.image.npy.
var furtherPart = regexp.MustCompile(`^` + partPrefix + `\d+\.(image|photons|series|flat)(\.\w+)+$`)

// optionOf returns that of the further output that a file belongs to, or "".
func optionOf(path string) string {
	if match := furtherPart.FindStringSubmatch(filepath.Base(path)); match != nil {
		return match[1]
	}
	return ""
}

// FlatPath returns where the flat field's counts lie, beside the first part of an image that the merge is to correct.
func FlatPath(part string) string {
	return strings.TrimSuffix(strings.TrimSuffix(part, ".npy"), ".image") + ".flat.npy"
}

// Further returns the parts of a further output, from folders and among files.
func Further(paths []string, option string) (parts []string) {
	for _, path := range paths {
		files := []string{path}
		entries, _ := os.ReadDir(path)
		for _, e := range entries {
			files = append(files, filepath.Join(path, e.Name()))
		}
		for _, file := range files {
			if optionOf(file) == option && ownerOf(file) == file {
				parts = append(parts, file)
			}
		}
	}
	return parts
}

// withoutFurther leaves out the parts of further outputs, which a shell pattern names too, unless they are all that is given.
func withoutFurther(paths []string) []string {
	first := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return optionOf(path) != "" })
	if len(first) == 0 {
		return paths
	}
	return first
}
