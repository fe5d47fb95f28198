package frame

import (
	"context"
	"math"
	"time"
)

// These interfaces are all that a Source may do besides reading. Each is found
// by a type assertion, so a struct that embeds a Source hides them. Wrap, Slice,
// Concat and WithDetector keep them.

// Viewer is a Source whose frames are already in memory, where they can be
// used without a copy.
type Viewer interface {
	Source
	// View fills in the Meta of the frames from position first on and returns
	// their pixels, which must not be changed. It returns nil if those frames
	// have to be Read.
	View(first int, meta []Meta) []byte
}

// Resident is a Source whose frames may be in a GPU's memory already.
type Resident interface {
	Source
	// Resident is as a Viewer's View, but returns an address on the GPU, or 0.
	Resident(first int, meta []Meta) uintptr
}

// MetaReader is a Source that can describe frames without reading their pixels.
type MetaReader interface {
	Source
	ReadMeta(first int, into []Meta) error
}

// Endless is Info.Frames of a Stream that cannot tell its length. It is also
// the most frames that such a stream brings.
const Endless = math.MaxUint32

// Stream is a Source whose frames come over time, as from a detector or a pipe.
// Its Info.Frames is the most that may come. A frame can be read from when Await
// has announced it until it is released.
type Stream interface {
	Source
	// Await waits for the frames from position first on, and returns how many
	// to take now: from 1 to most, or 0 once the stream has ended. The stream
	// thus decides how long a batch may wait to fill up. Await is called in
	// order, and only when all earlier frames have been read, viewed or released.
	Await(ctx context.Context, first, most int) (int, error)
	// Release says that the frames before position end are no longer needed. It
	// may be called during Await.
	Release(end int)
}

// Watcher is a Stream that follows the run that it feeds.
type Watcher interface {
	Stream
	// Watch says that the frames before position end have left the run's sink.
	// During the call, busy tells how long each engine has worked so far.
	Watch(end int, busy func() map[string]time.Duration)
}

// View returns a Viewer's View, and nil for any other source.
func View(src Source, first int, meta []Meta) []byte {
	if viewer, ok := src.(Viewer); ok {
		return viewer.View(first, meta)
	}
	return nil
}

// ReadMeta describes the frames from position first on. It reads their pixels
// only if the source is no MetaReader.
func ReadMeta(src Source, first int, into []Meta) error {
	if reader, ok := src.(MetaReader); ok {
		return reader.ReadMeta(first, into)
	}
	pixels := make([]byte, src.Info().FrameBytes())
	for i := range into {
		if err := src.Read(first+i, Batch{pixels, into[i : i+1]}); err != nil {
			return err
		}
	}
	return nil
}
