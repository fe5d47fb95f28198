package shard

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/paths"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/internal/format/sumfile"
)

// Set is parts that are complete and belong together, in the order of their frames.
type Set struct {
	parts    []part
	Warnings []error
}

// Open checks parts, which may come in any order. A folder stands for the parts
// that tasks wrote into it. Files that come with a part, which a shell pattern names too, are skipped.
func Open(paths []string) (*Set, error) {
	s := &Set{Warnings: []error{}}
	for _, path := range expand(paths) {
		p, err := describe(path)
		if err != nil {
			return nil, err
		}
		s.parts = append(s.parts, p)
		if len(s.parts) > MaxTasks {
			return nil, fmt.Errorf("at most %d parts merge at once", MaxTasks)
		}
	}
	if len(s.parts) == 0 {
		return nil, fmt.Errorf("there are no parts in %s", strings.Join(paths, ", "))
	}
	slices.SortFunc(s.parts, inOrder)
	for _, p := range s.parts[1:] {
		if err := s.parts[0].matches(p); err != nil {
			return nil, err
		}
	}
	if s.parts[0].origin.Task != nil {
		return s, s.checkTasks()
	}
	return s, s.checkFrames()
}

// Files returns the parts that some paths stand for, by name, with run_9 before run_10.
func Files(names []string) []string {
	return slices.SortedStableFunc(slices.Values(expand(names)), paths.Compare)
}

func expand(paths []string) (files []string) {
	paths = withoutFurther(paths)
	for _, path := range paths {
		entries, err := os.ReadDir(path)
		if err != nil && ownerOf(path) == path && filepath.Base(path) != planName {
			files = append(files, path)
		}
		for _, e := range entries {
			if file := filepath.Join(path, e.Name()); strings.HasPrefix(e.Name(), partPrefix) && filepath.Ext(file) != ".json" && ownerOf(file) == file && optionOf(file) == "" {
				files = append(files, file)
			}
		}
	}
	// A companion whose part is not given stands for a part that is missing.
	given := map[string]bool{}
	for _, file := range files {
		given[file] = true
	}
	for _, path := range paths {
		if part := ownerOf(path); part != path && !given[part] {
			given[part], files = true, append(files, part)
		}
	}
	return files
}

// ownerOf returns the part that a file comes with, or else the file itself.
func ownerOf(path string) string {
	if described, ok := strings.CutSuffix(path, ".json"); ok && slices.Contains([]string{".clust", ".npy", ".tif", ".tiff", ".h5", ".csv"}, filepath.Ext(described)) {
		return described
	}
	if stem, ok := strings.CutSuffix(path, ".npy"); ok {
		stem = strings.TrimSuffix(stem, filepath.Ext(stem))
		if !strings.HasPrefix(filepath.Ext(stem), ".tif") {
			stem += ".npy"
		}
		if slices.Contains(sumfile.Companions(stem), path) && kindInJSON(path) == "" {
			return stem
		}
	}
	if stem, ok := strings.CutSuffix(path, ".pixels.npy"); ok {
		// A part may have such a name too, but it has JSON of its own.
		_, described, _ := sidecar.Read(path)
		if kind, err := format.KindOf(stem + ".npy"); len(described) == 0 && (err != nil || kind == format.Records) {
			return stem + ".npy"
		}
	}
	return path
}

// inOrder puts tasks by their index, and whole runs by name, with run_9 before run_10.
func inOrder(a, b part) int {
	if a.origin.Task != nil && b.origin.Task != nil {
		return cmp.Or(cmp.Compare(a.origin.Task.Index, b.origin.Task.Index), cmp.Compare(a.path, b.path))
	}
	first := func(p part) float64 { position, _ := p.settings["first_position"].(float64); return position }
	return cmp.Or(paths.Compare(a.data[0], b.data[0]), cmp.Compare(first(a), first(b)), paths.Compare(a.path, b.path))
}

// ownSettings may differ between parts, or are compared by their fingerprints.
var ownSettings = []string{"data", "first_position", "origin", "dark", "pedestal", "mask", "noise_map", "reading"}

func (p *part) matches(q part) error {
	differ := func(what string) error { return fmt.Errorf("%s and %s do not merge: %s", p.path, q.path, what) }
	if p.layout != q.layout {
		return differ(fmt.Sprintf("one holds %s, the other %s", p.layout, q.layout))
	}
	if (p.origin.Task == nil) != (q.origin.Task == nil) {
		return differ("only one is the part of a job; merge that job's parts first")
	}
	if p.knownByName() != q.knownByName() && p.kind != Image {
		return differ("only one has fingerprints of its inputs, so they could hold the same frames unseen")
	}
	if p.origin.Darks != q.origin.Darks {
		return differ("they were made with different darks or pedestals")
	}
	if p.origin.Mask != q.origin.Mask {
		return differ("they were made with different masks")
	}
	if p.origin.Sources != q.origin.Sources {
		return differ("they were made with different gains, noise maps, flat fields or tables")
	}
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(p.settings)), slices.Sorted(maps.Keys(q.settings))) {
		if a, b := p.settings[key], q.settings[key]; !slices.Contains(ownSettings, key) && !slices.Contains(p.ownSettings, key) && !reflect.DeepEqual(a, b) {
			return differ(strings.ReplaceAll(fmt.Sprintf("their settings differ in %s, which is %v and %v", key, a, b), "<nil>", "not set"))
		}
	}
	if p.origin.Task != nil && p.origin.Job != q.origin.Job {
		return differ("they belong to different jobs, with other inputs, shards or settings")
	}
	return nil
}

func (s *Set) checkTasks() error {
	first, said := s.parts[0], map[string]bool{}
	owners := make([]string, min(max(first.origin.Task.Of, 0), MaxTasks))
	for _, p := range s.parts {
		task := p.origin.Task
		if task.Index < 0 || task.Index >= len(owners) {
			return fmt.Errorf("%s claims to be task %d of a job of %d", sidecar.Path(p.path), task.Index, len(owners))
		}
		if other := owners[task.Index]; other != "" {
			return fmt.Errorf("%s and %s are both the part of task %d, whose frames would be counted twice", other, p.path, task.Index)
		}
		owners[task.Index] = p.path
		for _, warning := range task.Warnings {
			if !said[warning] {
				said[warning], s.Warnings = true, append(s.Warnings, fmt.Errorf("task %d: %s", task.Index, warning))
			}
		}
	}
	var missing []string
	for index, owner := range owners {
		if owner == "" {
			missing = append(missing, fmt.Sprint(index))
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("%d of the %d parts beside %s are missing, of tasks %.200s; run the same sluice submit again to make them",
			len(missing), len(owners), first.path, strings.Join(missing, ", "))
	}
	return nil
}

// checkFrames judges files that no job wrote: whole runs, or pieces that --frames cut.
func (s *Set) checkFrames() error {
	var claims []claim
	for i, p := range s.parts {
		for _, held := range p.origin.Inputs {
			claims = append(claims, claim{held, i, p.path})
		}
	}
	if err := checkPaths(claims); err != nil {
		return err
	}
	cut := false
	err := eachNeighbour(claims, func(a, b claim) error {
		cut = true
		if a.End < b.First {
			return fmt.Errorf("frames %d:%d are missing between %s and %s", a.End, b.First, a.name, b.name)
		}
		if s.parts[0].tracks() {
			return fmt.Errorf("%s and %s are pieces of one run, and each started from the darks, not from the pedestal that the frames before it left; "+
				"cut the run with %w",
				a.name, b.name, option.Named("shards").Of("submit"))
		}
		return nil
	})
	if err != nil || !cut {
		return err
	}
	for _, held := range s.Origin().Inputs {
		s.Warnings = append(s.Warnings, fmt.Errorf("the parts hold frames %d:%d of %s; unlike those of sluice submit, they do not say whether that is all",
			held.First, held.End, strings.ReplaceAll(strings.TrimPrefix(held.Input, byName), betweenPaths, " ")))
	}
	return nil
}

// checkPaths refuses a file that is in two runs that are known by name: joined with others, or spelt another way.
func checkPaths(claims []claim) error {
	first := map[string]claim{}
	for _, c := range claims {
		paths, named := strings.CutPrefix(c.Input, byName)
		if !named {
			continue
		}
		for path := range strings.SplitSeq(paths, betweenPaths) {
			file, err := filepath.Abs(path)
			if err != nil {
				return err
			}
			if other, seen := first[file]; !seen {
				first[file] = c
			} else if other.Input != c.Input && other.owner != c.owner {
				return fmt.Errorf("%s and %s were both made from %s, whose frames could be counted twice", other.name, c.name, path)
			}
		}
	}
	return nil
}

// Kind returns what the parts hold.
func (s *Set) Kind() format.Kind { return s.parts[0].kind }

// Paths returns the parts in order.
func (s *Set) Paths() (paths []string) {
	for _, p := range s.parts {
		paths = append(paths, p.path)
	}
	return paths
}

// Files returns all that the parts may consist of, which no output may replace.
func (s *Set) Files() (files []string) {
	for _, p := range s.parts {
		files = append(files, p.path, sidecar.Path(p.path), format.EventPixelsPath(p.path))
		files = append(files, sumfile.Companions(p.path)...)
	}
	return files
}

// MissingAtCuts counts the frames that are missing between shards, where neither sees them.
func (s *Set) MissingAtCuts() (frames uint64) {
	for _, p := range s.parts {
		if p.origin.Task != nil {
			frames += p.origin.Task.Missing
		}
	}
	return frames
}

// Origin returns that of the merged file.
func (s *Set) Origin() Origin {
	first := s.parts[0].origin
	o := Origin{Inputs: []InputRange{}, Start: first.Start}
	if first.Task != nil {
		o.Job = first.Job
	}
	for _, p := range s.parts {
		for _, held := range p.origin.Inputs {
			if last := len(o.Inputs) - 1; last >= 0 && held.continues(o.Inputs[last]) {
				o.Inputs[last].End = held.End
			} else {
				o.Inputs = append(o.Inputs, held)
			}
		}
	}
	return o
}

// Data returns the runs of the merged file.
func (s *Set) Data() (data []string) {
	for i, p := range s.parts {
		if i == 0 || !slices.Equal(p.data, s.parts[i-1].data) {
			data = append(data, p.data...)
		}
	}
	return data
}

// Settings returns those of the merged file.
func (s *Set) Settings() map[string]any {
	settings := maps.Clone(s.parts[0].settings)
	settings["data"], settings["origin"] = s.Data(), s.Origin()
	return settings
}
