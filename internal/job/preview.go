package job

import (
	"context"

	"github.com/sluice-xray/sluice/frame"
)

// Previewer is a stream that can show its next frames before it brings them.
type Previewer interface {
	// Preview returns so many frames after those of the last call, or fewer if the stream ends, and the stream that starts with them.
	Preview(ctx context.Context, frames int) (first, whole frame.Source, err error)
}

// preview is the frames that a run has taken from its stream ahead of time.
type preview struct {
	stream Previewer    // nil for files
	held   frame.Source // nil before the first
	ended  bool
}

// peek returns the chosen frames at positions [first, end), or those that there
// are. The run still gets all of a stream's frames.
func (r *stageRun) peek(ctx context.Context, first, end int) (_ frame.Source, err error) {
	p, from := &r.preview, r.data
	if p.stream != nil {
		if err := r.hold(ctx, end); err != nil {
			return nil, err
		}
		from = p.held
	}
	if first >= from.Info().Frames {
		first, end = 0, 0
	}
	return frame.Slice(from, first, end)
}

func (r *stageRun) hold(ctx context.Context, frames int) error {
	p := &r.preview
	if p.held != nil {
		if frames -= p.held.Info().Frames; frames <= 0 || p.ended {
			return nil
		}
	}
	piece, rest, err := p.stream.Preview(ctx, frames)
	if err != nil {
		return err
	}
	p.ended = piece.Info().Frames < frames
	if p.held != nil {
		if rest, err = frame.Concat(p.held, rest); err != nil {
			return err
		}
		if piece, err = frame.Concat(p.held, piece); err != nil {
			return err
		}
	}
	held := r.info
	held.Frames = piece.Info().Frames
	p.held, r.data = frame.Wrap(piece, held, frame.Changes{}), frame.Wrap(rest, r.info, frame.Changes{})
	return nil
}
