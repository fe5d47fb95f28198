package pipeline

import (
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/timeline"
)

// Watcher is a stream that follows the run that it feeds.
type Watcher interface {
	// Watch is called when a batch has left the sink. The timeline is valid
	// during the call.
	Watch(*timeline.Timeline)
}

// StreamOf returns the stream that src is, or nil. It looks through sources that
// only convert another's frames, and say so with an Unwrap method.
func StreamOf(src frame.Source) frame.Stream {
	switch src := src.(type) {
	case frame.Stream:
		return src
	case interface{ Unwrap() frame.Source }:
		return StreamOf(src.Unwrap())
	}
	return nil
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
