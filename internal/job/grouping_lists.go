package job

import (
	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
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
	return group.NewSorter(rule, run)
}
