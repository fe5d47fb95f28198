package scan

import (
	"context"
	"sort"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/survey"
)

// gap is the frames [first, end) of an even scan, which its source lacks.
type gap struct {
	first, end int
	number     uint64 // of the first
	shift      int    // all that are missing up to its end
}

type even struct {
	frame.Source
	info frame.Info
	gaps []gap
}

// Even returns the frames of src with an absent one in place of each that is missing. Closing the result closes src.
func Even(ctx context.Context, src frame.Source) (frame.Source, *Gaps, error) {
	e, g := &even{Source: src, info: src.Info()}, NewGaps(src.Info())
	var problem error
	position := 0
	_, err := survey.Frames(ctx, src, func(int) {}, func(frames []frame.Meta) {
		for i := 0; i < len(frames) && problem == nil; i++ {
			var missing int
			if missing, problem = g.before(frames[i]); missing > 0 {
				e.gaps = append(e.gaps, gap{position, position + missing, frames[i].Number - uint64(missing)*g.step, g.Filled})
			}
			position += missing + 1
		}
	})
	if err == nil {
		err = problem
	}
	if err != nil || g.Filled == 0 {
		return src, g, err
	}
	e.info.Frames, e.info.Starts, e.info.Inputs = position, nil, nil
	return e, g, nil
}

func (e *even) Info() frame.Info { return e.info }

func (e *even) Read(first int, into frame.Batch) error {
	if err := e.info.CheckRead(first, into); err != nil {
		return err
	}
	for i := range into.Len() {
		position, one := first+i, into.Slice(i, i+1)
		last := gap{}
		if n := sort.Search(len(e.gaps), func(n int) bool { return e.gaps[n].first > position }); n > 0 {
			last = e.gaps[n-1]
		}
		if position < last.end {
			standIn(e.info, last.number+uint64(position-last.first)*survey.StepOf(e.info), one)
		} else if err := e.Source.Read(position-last.shift, one); err != nil {
			return err
		}
	}
	return nil
}
