package eta

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/base/parallel"
)

// A piece of work is some frames: enough to repay taking turns, and few enough
// to share out one of the finder's batches.
const (
	pieceClusters = 8192
	pieceFrames   = 4096
)

// sweep is one pass over a source, by several workers.
type sweep struct {
	source   cluster.Source
	stride   int // reads one frame in so many
	progress func(done int)
	// Each worker calls block as it goes, endPiece after each piece, and then
	// inOrder when the earlier pieces have had theirs. The last two may be nil.
	block    func(worker int, b *block)
	endPiece func(worker int)
	inOrder  func(worker int) error
	frame    func(worker int, f cluster.Frame) error // if set, it takes the place of block

	lock           sync.Mutex
	turn           sync.Cond
	next, finished int // positions
	failure        atomic.Pointer[error]
}

func (s *sweep) run(ctx context.Context, workers []*worker) error {
	if err := workers[0].method.accepts(s.source.Layout()); err != nil {
		return fmt.Errorf("%s: %w", s.source.Name(), err)
	}
	s.turn.L, s.stride = &s.lock, max(1, s.stride)
	var group sync.WaitGroup
	for i := 1; i < min(len(workers), s.source.Len()); i++ {
		group.Go(func() { s.work(ctx, i, workers[i]) })
	}
	s.work(ctx, 0, workers[0])
	group.Wait()
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (s *sweep) work(ctx context.Context, id int, w *worker) {
	for s.failure.Load() == nil {
		first, end := s.take()
		if first == end {
			return
		}
		// A panic has to end the piece too, or later ones would wait for their turn.
		err := parallel.Guard(func() error {
			if s.endPiece != nil {
				defer s.endPiece(id)
			}
			return s.read(ctx, id, w, first, end)
		})
		if s.inOrder != nil || err != nil {
			s.finishInOrder(id, first, end, err)
		} else {
			s.finish(end - first)
		}
	}
}

func (s *sweep) take() (first, end int) {
	s.lock.Lock()
	defer s.lock.Unlock()
	first = s.next
	for clusters, frames := 0, 0; s.next < s.source.Len() && clusters < pieceClusters && frames < pieceFrames; frames++ {
		clusters += s.source.Count(s.next)
		s.next += s.stride
	}
	return first, s.next
}

func (s *sweep) read(ctx context.Context, id int, w *worker, first, end int) error {
	visit := func(b *block) { s.block(id, b) }
	if ctx.Err() != nil {
		return fmt.Errorf("stopped reading %s: %w", s.source.Name(), context.Cause(ctx))
	}
	w.numbers = w.numbers[:0]
	for position := first; position < end; position += s.stride {
		f, err := s.source.ReadFrame(position, &w.scratch)
		if err != nil {
			return err
		}
		if s.frame != nil {
			err = s.frame(id, f)
		} else {
			err = w.add(f, visit)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.source.Name(), err)
		}
	}
	if err := w.flush(visit); err != nil {
		return fmt.Errorf("%s: %w", s.source.Name(), err)
	}
	return nil
}

func (s *sweep) finishInOrder(id, first, end int, err error) {
	s.lock.Lock()
	for s.inOrder != nil && s.finished < first {
		s.turn.Wait()
	}
	s.lock.Unlock()
	if err == nil && s.failure.Load() == nil {
		err = parallel.Guard(func() error { return s.inOrder(id) })
	}
	if err != nil {
		s.failure.CompareAndSwap(nil, new(err))
	}
	s.finish(end - first)
}

func (s *sweep) finish(frames int) {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.finished += frames
	if s.progress != nil {
		s.progress(s.finished)
	}
	s.turn.Broadcast()
}
