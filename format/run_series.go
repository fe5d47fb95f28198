package format

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/paths"
	"github.com/sluice-xray/sluice/internal/base/words"
)

func namesOf(files []*runFile) []string {
	names := make([]string, len(files))
	for i, f := range files {
		names[i] = f.name
	}
	return names
}

// checkOneSeries refuses files that need not be one run. A pattern is the user's own choice, so it has more leeway than a folder.
func (s *fileSet) checkOneSeries(files []*runFile) error {
	if s == nil {
		return nil
	}
	marked := paths.Marked(namesOf(files), paths.Darks)
	if dark, lit := slices.Index(marked, true), slices.Index(marked, false); dark >= 0 && lit >= 0 {
		return fmt.Errorf("%s has darks and other frames, such as %s and %s; choose with a pattern, such as '%s'",
			s.name, files[dark].name, files[lit].name, files[lit].series)
	}
	members := map[string]int{}
	for _, f := range files {
		members[f.series]++
	}
	if len(members) > 1 && (s.isFolder || len(members) < len(files)) {
		other := files[slices.IndexFunc(files, func(f *runFile) bool { return f.series != files[0].series })]
		return fmt.Errorf("%s has several series of frames, such as %s and %s; choose with a pattern, such as '%s'",
			s.name, files[0].name, other.name, files[0].series)
	}
	if s.isFolder && len(files) > 1 && isNamedMaster(files[0].name) {
		return fmt.Errorf("%s has several runs, such as %s and %s; give the master of one, or take all with '%s'", s.name, files[0].name, files[1].name, files[0].series)
	}
	if s.isFolder && counterOf(files) == nil && len(files) > 1 {
		return fmt.Errorf("%s has several series of frames, from %s to %s, whose numbers start anew; choose with a pattern, or take all with '%s'",
			s.name, files[0].name, files[len(files)-1].name, files[0].series)
	}
	return nil
}

// counterOf returns the numbers that tell all files of a series apart. Of several such, as
// a counter and a time, it takes those that lie closest together. It is nil if there are none.
func counterOf(files []*runFile) (counter []uint64) {
	numbers := make([][]string, len(files))
	for i, f := range files {
		numbers[i] = paths.Numbers(f.name)
	}
	for field := range numbers[0] {
		var values []uint64
		for _, written := range numbers {
			if field < len(written) {
				value, _ := strconv.ParseUint(written[field], 10, 64)
				values = append(values, value)
			}
		}
		slices.Sort(values)
		last := len(files) - 1
		if values = slices.Compact(values); len(values) == len(files) && (counter == nil || values[last]-values[0] < counter[last]-counter[0]) {
			counter = values
		}
	}
	return counter
}

// gapIn reports the files that a series lacks, and notes them at the files that follow. Its numbers may go up in steps, and those without a usual step count nothing.
func gapIn(files []*runFile) error {
	counter := counterOf(files)
	if len(counter) < 2 {
		return nil
	}
	steps := make([]uint64, len(counter)-1)
	for i := range steps {
		steps[i] = counter[i+1] - counter[i]
	}
	step, usual := slices.Min(steps), 0
	var missing, first uint64
	for i, here := range steps {
		switch {
		case here%step != 0:
			return nil
		case here == step:
			usual++
		case missing == 0:
			first = counter[i] + step
		}
		missing += here/step - 1
	}
	if missing == 0 || step > 1 && 2*usual < len(steps) {
		return nil
	}
	alike := !slices.ContainsFunc(files[:len(steps)], func(f *runFile) bool { return f.Info().Frames != files[0].Info().Frames })
	if alike && slices.IsSortedFunc(files, byName) {
		for i, here := range steps {
			files[i+1].lostBefore = (here/step - 1) * uint64(files[0].Info().Frames)
		}
	}
	return fmt.Errorf("%s: %s %s missing from the series, %s number %d",
		files[0].series, words.Count(missing, "file"), words.Pick(missing, "is", "are"), words.Pick(missing, "that of", "from"), first)
}

func areImages(files []*runFile) bool {
	return !slices.ContainsFunc(files, func(f *runFile) bool { return f.Info().Frames != 1 })
}

// join puts each series in order, and the frames of all of them one after another.
func join(names []string, files []*runFile, warnings []error) (frame.Source, error) {
	if len(files) == 1 && warnings == nil && files[0].list == "" {
		return files[0].Source, nil
	}
	var (
		sources  []frame.Source
		next     uint64 // the number that a frame without one gets
		position int
		seamless = map[int]bool{} // positions at which a file goes on with the input before it
	)
	for _, series := range stretches(files, func(f *runFile) string { return f.series }) {
		images := areImages(series)
		if warning := putInOrder(series); warning != nil {
			warnings = append(warnings, warning)
		}
		for i, f := range series {
			src, after := countOn(f.Source, next+f.lostBefore)
			seamless[position] = images && i > 0
			sources, next, position = append(sources, src), after, position+src.Info().Frames
		}
	}
	all, err := frame.Concat(sources[0], sources[1:]...)
	if err != nil {
		return nil, err
	}
	info := all.Info()
	info.Starts = slices.DeleteFunc(info.Starts, func(start int) bool { return seamless[start] })
	info.Warnings = append(info.Warnings, warnings...)
	for _, listed := range stretches(files, func(f *runFile) string { return f.list }) {
		if listed[0].list != "" {
			info.Files = append(slices.Clip(info.Files), listed[0].list)
		}
	}
	if len(names) == 1 {
		info.Name = strings.TrimSuffix(names[0], "/")
	}
	return frame.Wrap(all, info, frame.Changes{}), nil
}

func byName(a, b *runFile) int { return paths.Compare(a.name, b.name) }

// putInOrder sorts a series, unless its order is the user's own, and returns any warning about it.
func putInOrder(series []*runFile) error {
	asShell := paths.AsAShellSorts(namesOf(series))
	if list := series[0].list; list != "" && slices.ContainsFunc(series, func(f *runFile) bool { return f.set == nil }) {
		if asShell && !slices.IsSortedFunc(series, byName) {
			return fmt.Errorf("%s lists %s in the order of the alphabet, with 10 before 2, and they are read so; for natural order, make the list with ls -v", list, series[0].series)
		}
		return nil
	}
	if asShell || areImages(series) {
		slices.SortStableFunc(series, byName)
	}
	if isChosenByHand(series) {
		return nil
	}
	return gapIn(series)
}

const mostChosenByHand = 3

// isChosenByHand reports whether a series is a few stacks that were named one by one.
func isChosenByHand(series []*runFile) bool {
	return series[0].set == nil && series[0].list == "" && len(series) <= mostChosenByHand && !areImages(series)
}

// countOn numbers the frames from next on if they are numbered by their position, and returns the number after their last.
func countOn(src frame.Source, next uint64) (_ frame.Source, after uint64) {
	if last, own := lastOwnNumber(src); own {
		return src, last + 1
	}
	return countedOn{src, next}, next + uint64(src.Info().Frames)
}

func lastOwnNumber(src frame.Source) (number uint64, own bool) {
	info := src.Info()
	// These have numbers only in a JSON beside them, and asking would read their pixels.
	bare := slices.Contains([]string{"tiff", "y4m", "npz", "headerless"}, info.Format) &&
		!slices.ContainsFunc(info.Files, func(path string) bool { return strings.HasSuffix(path, ".json") })
	var first, last [1]frame.Meta
	// A damaged frame is an error only for whoever needs it.
	if bare || info.Frames == 0 || frame.ReadMeta(src, 0, first[:]) != nil || frame.ReadMeta(src, info.Frames-1, last[:]) != nil {
		return 0, false
	}
	return last[0].Number, first[0].Number != 0 || last[0].Number != uint64(info.Frames-1)
}

// countedOn adds to the numbers of a file's frames.
type countedOn struct {
	frame.Source
	by uint64
}

func (c countedOn) add(frames []frame.Meta) {
	for i := range frames {
		frames[i].Number += c.by
	}
}

func (c countedOn) Read(first int, into frame.Batch) error {
	defer c.add(into.Meta)
	return c.Source.Read(first, into)
}

func (c countedOn) ReadMeta(first int, into []frame.Meta) error {
	defer c.add(into)
	return frame.ReadMeta(c.Source, first, into)
}

func (c countedOn) View(first int, meta []frame.Meta) []byte {
	defer c.add(meta)
	return frame.View(c.Source, first, meta)
}
