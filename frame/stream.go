package frame

import (
	"context"
	"math"
)

// Endless is Info.Frames of a Stream that cannot tell its length. It is also
// the most frames that such a stream brings.
const Endless = math.MaxUint32

// Stream is a Source whose frames come over time, as from a detector or a pipe.
// Its Info.Frames is the most that may come. A frame can be read from when Await
// has announced it until it is released. What Slice, Concat and WithDetector
// return does not wait for frames.
type Stream interface {
	Source
	// Await waits for the frames from position first on, and returns how many
	// to take now: from 1 to most, or 0 once the stream has ended. The stream
	// thus decides how long a batch may wait to fill up. Await is called in
	// order, and only when all earlier frames have been read or viewed.
	Await(ctx context.Context, first, most int) (int, error)
	// Release says that the frames before position end are no longer needed. It
	// may be called during Await.
	Release(end int)
}
