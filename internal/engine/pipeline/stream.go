package pipeline

import (
	"time"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/timeline"
)

// StreamOf returns the stream that src is, or nil.
func StreamOf(src frame.Source) frame.Stream {
	stream, _ := src.(frame.Stream)
	return stream
}

// busyTimes returns what a frame.Watcher may ask of a run.
func busyTimes(line *timeline.Timeline) func() map[string]time.Duration {
	return func() map[string]time.Duration {
		times := map[string]time.Duration{}
		for _, load := range line.Explain().Engines {
			times[load.Engine] = time.Duration(load.Share * float64(line.Wall))
		}
		return times
	}
}

// next returns the number of frames in the batch that starts at a position,
// which is 0 at the end.
func (r *run) next(first int) int {
	count := min(r.ring.Batch, r.info.Frames-first)
	if r.stream == nil {
		return count
	}
	count, err := r.stream.Await(r.ctx, first, count)
	if err != nil {
		r.fail(err)
		return 0
	}
	return count
}
