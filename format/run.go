package format

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/paths"
	"github.com/sluice-xray/sluice/internal/format/sls"
)

// OpenRun opens files, folders, patterns such as img_*.tif, and text files that list those, as one run.
// Numbered files come in natural order unless they are listed, and the frames of files without numbers
// of their own count on. A master and its data files count once.
func OpenRun(names []string, o FrameOptions) (src frame.Source, err error) {
	if len(names) == 0 {
		return nil, errors.New("a run needs at least one file")
	} else if len(names) == 1 && !IsSet(names[0]) {
		return openStack(names[0], o)
	}
	var all []*runFile
	defer func() {
		for _, f := range all {
			if f.Source != nil && (err != nil || f.within != nil) {
				_ = f.Close()
			}
		}
	}()
	if all, err = listRun(names, o); err != nil {
		return nil, err
	}
	if o, err = o.withIndices(); err != nil {
		return nil, err
	}
	if err := openEach(all, o); err != nil {
		return nil, err
	}
	files, warnings, err := asFarAsWritten(slices.DeleteFunc(slices.Clone(all), func(f *runFile) bool { return f.within != nil }), o)
	if err != nil {
		return nil, err
	}
	for _, set := range stretches(files, func(f *runFile) *fileSet { return f.set }) {
		if err := set[0].set.checkOneSeries(set); err != nil {
			return nil, err
		}
	}
	return join(names, files, warnings)
}

// fileSet is a folder or a pattern.
type fileSet struct {
	name     string
	isFolder bool
}

// runFile is one of the files that a run was given.
type runFile struct {
	frame.Source
	name   string
	series string
	set    *fileSet // nil if it was named itself
	list   string   // the text file that names it, if any
	within *runFile // the master or the series that reads it
	err    error    // of opening it, which counts unless another file reads it

	lostBefore uint64 // the frames of the files that its series lacks just before it
}

func listRun(names []string, o FrameOptions) (all []*runFile, _ error) {
	given := make(map[string]bool, len(names))
	for _, name := range names {
		given[name] = true
	}
	for _, name := range names {
		if list, isList := listFileOf(name); isList {
			var err error
			if all, err = appendListed(all, list, o); err != nil {
				return nil, err
			}
			continue
		}
		files, set := []string{name}, (*fileSet)(nil)
		if described, isJSON := strings.CutSuffix(name, ".json"); isJSON && given[described] {
			continue // a shell's pattern finds the JSON beside each file too
		} else if IsSet(name) {
			var err error
			set = &fileSet{name: name}
			if files, set.isFolder, err = listSet(name, o.Shape != frame.Shape{}); err != nil {
				return nil, err
			}
		}
		if len(all)+len(files) > maxRunFiles {
			return nil, tooManyFiles(paths.List(names).String())
		}
		for _, file := range files {
			all = append(all, &runFile{name: file, series: paths.Series(file), set: set})
		}
	}
	return all, nil
}

func appendListed(all []*runFile, list string, o FrameOptions) ([]*runFile, error) {
	names, err := readList(list)
	if err != nil {
		return nil, err
	}
	files, err := listRun(names, o)
	if len(all)+len(files) > maxRunFiles {
		return nil, tooManyFiles(list)
	}
	for _, f := range files {
		f.list = list
	}
	return append(all, files...), err
}

func openStack(name string, o FrameOptions) (frame.Source, error) {
	if kind, _ := KindOf(name); kind == Pedestal || kind == Histogram {
		return nil, fmt.Errorf("%s is a saved %s, not frames", name, kind)
	}
	return OpenFrames(name, o)
}

// fileID is the same for all names of some frames.
type fileID struct {
	device, inode uint64
	dataset       string
}

func idOf(path, dataset string) (fileID, error) {
	file, err := os.Stat(path)
	if err != nil {
		return fileID{}, err
	}
	stat := file.Sys().(*syscall.Stat_t)
	return fileID{uint64(stat.Dev), stat.Ino, strings.TrimPrefix(dataset, "/")}, nil //nolint:unconvert // Dev is an int32 on macOS
}

func isNamedMaster(path string) bool { return strings.Contains(filepath.Base(path), "master") }

// openEach opens the files that no other one reads. Masters go first, which spares opening their data files.
func openEach(files []*runFile, o FrameOptions) error {
	byID := make(map[fileID]*runFile, len(files))
	for _, f := range files {
		id, err := idOf(splitDataset(f.name))
		if err != nil {
			return err
		}
		if earlier := byID[id]; earlier != nil && (f.set == nil || f.set != earlier.set) {
			return countedTwice(earlier, f)
		} else if f.within = earlier; earlier == nil { // a folder may have a link to its latest file
			byID[id] = f
		}
	}
	isData := func(f *runFile) int {
		if isNamedMaster(f.name) {
			return 0
		}
		return 1
	}
	byFirstFile := map[fileID]*runFile{}
	for _, f := range slices.SortedStableFunc(slices.Values(files), func(a, b *runFile) int { return cmp.Compare(isData(a), isData(b)) }) {
		if f.within != nil {
			continue
		}
		if f.Source, f.err = openStack(f.name, o); f.err != nil {
			continue
		}
		if err := f.claim(byID, byFirstFile, o); err != nil {
			return err
		}
	}
	return nil
}

func countedTwice(a, b *runFile) error {
	return fmt.Errorf("%s and %s belong to one run, whose frames would be counted twice; give it once", a.name, b.name)
}

// claim marks the other given files that this one reads, or else this one, if its run is open already.
func (f *runFile) claim(byID, byFirstFile map[fileID]*runFile, o FrameOptions) error {
	_, dataset := splitDataset(f.name)
	var members []*runFile
	var twin *runFile // reads some of the same frames
	for i, path := range f.Info().Files {
		id, err := idOf(path, dataset)
		if err != nil {
			continue
		}
		if i == 0 {
			twin, byFirstFile[id] = byFirstFile[id], cmp.Or(byFirstFile[id], f)
		}
		if other := byID[id]; other != nil && other != f {
			if members = append(members, other); path != FileOf(o.PixelMap) && path != o.Geometry {
				twin = cmp.Or(twin, other.within)
			}
		}
	}
	if twin != nil && twin.Info().Frames == f.Info().Frames {
		f.within = twin
		return nil
	} else if twin != nil && !slices.Contains(members, twin) {
		return countedTwice(twin, f)
	}
	for _, member := range members {
		member.within = f
	}
	return nil
}

// stretches cuts a list wherever the key changes.
func stretches[T any, K comparable](list []T, key func(T) K) (all [][]T) {
	for start, end := 0, 1; start < len(list); end++ {
		if end == len(list) || key(list[end]) != key(list[start]) {
			all, start = append(all, list[start:end]), end
		}
	}
	return all
}

// FindsFrames reports whether a name is a folder, a pattern or a list with files of frames.
func FindsFrames(name string) bool {
	if !IsSet(name) {
		return false
	}
	_, err := listRun([]string{name}, FrameOptions{})
	return err == nil
}

// HasRawRun reports whether any of the names, or of the files that they stand for, is of a raw run.
func HasRawRun(names []string) bool {
	files, _ := listRun(names, FrameOptions{})
	return slices.ContainsFunc(files, func(f *runFile) bool { return sls.IsRunFile(f.name) })
}
