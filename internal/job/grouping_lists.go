package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/option"
)

// frameList is a list of clusters or photons, as far as its groups go.
type frameList struct {
	name     string
	frames   int
	settings any // nil unless it is a file of Sluice's
	// emptyUnknown says that it has only the frames with photons.
	emptyUnknown bool
}

func clusterFrameLists(sources []cluster.Source) (lists []frameList) {
	for _, src := range sources {
		list := frameList{name: src.Name(), frames: src.Len()}
		if file, ok := src.(*format.ClusterReader); ok {
			list.settings = file.Info().Settings
		}
		lists = append(lists, list)
	}
	return lists
}

func photonFrameLists(sources []photonList) (lists []frameList) {
	for _, src := range sources {
		lists = append(lists, frameList{src.info.Name, src.Len(), src.info.Settings, src.info.EmptyFramesUnknown})
	}
	return lists
}

// listSorter returns the sorter of the chosen frames of lists, one list after another, or nil without groups.
func (r *run) listSorter(g Grouping, lists []frameList, chosen FrameRange) (*group.Sorter, error) {
	rule, err := r.loadRule(g)
	if err != nil || g.By == "" {
		return nil, err
	}
	run, all := group.Run{Name: lists[0].name, First: chosen.First}, 0
	for _, list := range lists {
		run.Inputs, all = append(run.Inputs, frame.Input{Name: list.name, First: all, Frames: list.frames}), all+list.frames
	}
	run.Frames = max(0, min(chosen.end(), all)-chosen.First)
	switch rule.Kind {
	case group.Step, group.Header:
		err = r.lookBehind(&run, lists, rule)
	case group.Block:
		if at := slices.IndexFunc(lists, func(l frameList) bool { return l.emptyUnknown }); at >= 0 {
			r.warnf("%s does not state its frames without photons, so the blocks take only those with some", lists[at].name)
		}
	}
	if err != nil {
		return nil, err
	}
	return group.NewSorter(rule, run)
}

// lookBehind gives a run of lists the inputs in which they were found, with their scans or headers.
func (r *run) lookBehind(run *group.Run, lists []frameList, rule group.Rule) error {
	run.Inputs, run.Fields = nil, ^frame.Fields(0)
	var headers [][]frame.Meta // of each input, in the order of their numbers
	position := 0
	for _, list := range lists {
		stretches, err := r.stretchesOf(list)
		frames := 0
		for _, s := range stretches {
			frames += s.end - s.first
		}
		if err == nil && len(stretches) == 0 {
			err = errors.New("it names no frames with a scan or such a header")
		} else if err == nil && len(stretches) > 1 && frames != list.frames {
			err = errors.New("it holds only a part of several runs")
		}
		if err != nil {
			return fmt.Errorf("%s has only frame numbers, so %w needs the frames that it was found in, but %w; give a table of frame numbers",
				list.name, option.With("by", rule), err)
		}
		for _, s := range stretches {
			info := s.input.Info()
			in := frame.Input{Name: info.Name, First: position, Frames: s.end - s.first, Scan: s.scan}
			if len(stretches) == 1 {
				in.Frames = list.frames
			}
			var ends [2]frame.Meta
			var metas []frame.Meta
			if rule.Kind == group.Header && info.Fields&rule.Field != 0 {
				metas = make([]frame.Meta, s.end-s.first)
			}
			if err := cmp.Or(frame.ReadMeta(s.input, 0, ends[:1]), frame.ReadMeta(s.input, info.Frames-1, ends[1:]), frame.ReadMeta(s.input, s.first, metas)); err != nil {
				return err
			}
			slices.SortStableFunc(metas, func(a, b frame.Meta) int { return cmp.Compare(a.Number, b.Number) })
			run.Inputs, run.Ends, headers = append(run.Inputs, in), append(run.Ends, [2]uint64{ends[0].Number, ends[1].Number}), append(headers, metas)
			run.Fields, position = run.Fields&info.Fields, position+in.Frames
		}
	}
	run.Complete = func(input int, meta *frame.Meta) {
		if at, found := slices.BinarySearchFunc(headers[input], meta.Number, func(m frame.Meta, n uint64) int { return cmp.Compare(m.Number, n) }); found {
			meta.Header = headers[input][at].Header
		}
	}
	return nil
}
