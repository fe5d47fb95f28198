package h5

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/format/hdf5"
)

const (
	// maxDefaults limits a chain of NeXus default attributes.
	maxDefaults = 16
	// maxListed limits the candidates named in an error.
	maxListed = 20
)

// seriesPattern matches the parts of a DECTRIS series.
var seriesPattern = regexp.MustCompile(`^data_(\d{6})$`)

// chooseDatasets returns the datasets that make the stack, in order.
func chooseDatasets(file *hdf5.File, asked string) ([]string, error) {
	start, groups := "/", []string{"/", "/entry/data"}
	if asked != "" {
		start = path.Join("/", asked)
		groups = []string{start}
		switch kind, err := file.Kind(start); {
		case err != nil:
			return nil, err
		case kind == hdf5.IsDataset:
			return []string{start}, nil
		case kind == hdf5.IsMissing:
			// A failed search only shortens the advice.
			stacks, images, _ := candidates(file, "/")
			return nil, offer(append(stacks, images...), fmt.Errorf("%s has no dataset %s", file.Path(), start))
		}
	}
	for _, group := range groups {
		if names, err := nexusSignal(file, group); names != nil || err != nil {
			return names, err
		}
	}
	stacks, images, err := candidates(file, start)
	if err != nil {
		return nil, err
	}
	best := stacks
	if len(best) == 0 {
		best = images
	}
	switch len(best) {
	case 0:
		return nil, fmt.Errorf("%s has no 2-D or 3-D dataset of numbers under %s for %w to name", file.Path(), start, option.Named("dataset"))
	case 1:
		return []string{best[0].name}, nil
	default:
		return nil, offer(append(stacks, images...), fmt.Errorf("%s has several datasets that could be the frames", file.Path()))
	}
}

// nexusSignal follows the default attributes from a group, and returns the
// frames of the group that they lead to, or nil.
func nexusSignal(file *hdf5.File, group string) ([]string, error) {
	for range maxDefaults {
		next, err := textAttribute(file, group, "default")
		if err != nil {
			return nil, err
		}
		if next == "" {
			break
		}
		group = resolve(group, next)
	}
	signal, err := textAttribute(file, group, "signal")
	if err != nil {
		return nil, err
	}
	if signal != "" && !seriesPattern.MatchString(signal) {
		if dims, err := file.Dims(resolve(group, signal)); err != nil || len(dims) >= 2 {
			return []string{resolve(group, signal)}, err
		}
	}
	if kind, err := file.Kind(group); kind != hdf5.IsGroup || group == "/" {
		return nil, err
	}
	if dims, err := file.Dims(path.Join(group, "data")); err != nil || len(dims) >= 2 {
		return []string{path.Join(group, "data")}, err
	}
	return seriesParts(file, group)
}

func resolve(group, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(group, name)
}

// seriesParts returns a group's data_000001, data_000002 and so on.
func seriesParts(file *hdf5.File, group string) ([]string, error) {
	children, err := file.Walk(group)
	if err != nil {
		return nil, err
	}
	var names []string
	next := 1
	for _, child := range children {
		match := seriesPattern.FindStringSubmatch(child)
		if match == nil {
			continue
		}
		number, _ := strconv.Atoi(match[1])
		if number > next {
			return nil, fmt.Errorf("%s: %s has %s but no data_%06d; give %w to read one part", file.Path(), group, child, next, option.Named("dataset"))
		}
		names, next = append(names, path.Join(group, child)), number+1
	}
	return names, nil
}

type candidate struct {
	name string
	dims []int
}

// candidates returns the 3-D and the 2-D datasets of numbers under a group.
func candidates(file *hdf5.File, group string) (stacks, images []candidate, err error) {
	names, err := file.Walk(group)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		name = path.Join(group, name)
		switch dims, err := file.Dims(name); {
		case err != nil:
			return stacks, images, fmt.Errorf("%w; if the frames are elsewhere, name them with %w", err, option.Named("dataset"))
		case len(dims) == 3:
			stacks = append(stacks, candidate{name, dims})
		case len(dims) == 2:
			images = append(images, candidate{name, dims})
		}
	}
	return stacks, images, nil
}

// offer adds to a problem the datasets that the user could name.
func offer(found []candidate, problem error) error {
	if len(found) == 0 {
		return problem
	}
	var list []string
	for _, c := range found[:min(len(found), maxListed)] {
		list = append(list, fmt.Sprintf("%s %v", c.name, c.dims))
	}
	if len(found) > maxListed {
		list = append(list, fmt.Sprintf("and %d more", len(found)-maxListed))
	}
	return fmt.Errorf("%w; give %w with one of %s", problem, option.Named("dataset"), strings.Join(list, ", "))
}
