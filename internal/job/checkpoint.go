package job

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/format/output"
)

// Buffered is a stream that holds its frames for a while.
type Buffered interface {
	// Slack returns how long its stage may pause before a frame is dropped.
	Slack() time.Duration
}

// checkpointed is an output that is written only at the end.
type checkpointed struct {
	path      string
	bytes     int
	jsonBytes int // besides a few pages of settings and totals
	// frames returns how many it holds so far.
	frames func() int64
	// copy takes it as it stands, which pauses the stage, and returns what writes the copy.
	copy func() (frames int64, write func(context.Context, format.CreateOptions) error, err error)
}

// groupsSoFar returns 1 without a sorter.
func groupsSoFar(s *group.Sorter) int {
	_, order := s.List()
	return len(order)
}

const (
	leastCheckpointPause = 500 * time.Millisecond
	// checkpointShare keeps checkpoints to a twentieth of the time, and of the disk's.
	checkpointShare = 20
	// usualJSONBytes is also room for a file's header.
	usualJSONBytes = 128 << 10
	// copyBytesPerSecond is the guess before the first copy, into memory that is new.
	copyBytesPerSecond = 2e9
)

// keepCheckpoints saves a stream's output now and then, for the case that it is never completed. Call stop before completing it.
func (r *stageRun) keepCheckpoints(ctx context.Context, c checkpointed) (stop func()) {
	return r.keepGroupCheckpoints(ctx, c, nil)
}

// keepGroupCheckpoints is for an output that grows by its bytes with each group. The sorter may be nil.
func (r *stageRun) keepGroupCheckpoints(ctx context.Context, c checkpointed, groups *group.Sorter) (stop func()) {
	journal := output.JournalOf(r.policy.Group, c.path)
	if journal == nil {
		return func() {}
	}
	bytes := c.bytes * max(1, groupsSoFar(groups))
	if err := journal.Allocate(int64(bytes)+usualJSONBytes, int64(c.jsonBytes)+usualJSONBytes); err != nil {
		journal.Warn(fmt.Errorf("%w; free %s before the acquisition ends", err, hostmem.Size(bytes)))
	}
	ctx, cancel := context.WithCancel(ctx)
	var done sync.WaitGroup
	done.Go(func() {
		saved, told := int64(0), false
		pause, copying := leastCheckpointPause, time.Duration(float64(bytes)/copyBytesPerSecond*1e9)
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			now := c.bytes * groupsSoFar(groups)
			if c.frames() == saved || now == 0 && groups != nil {
				pause = leastCheckpointPause
				continue
			}
			if now > bytes {
				bytes, copying = now, time.Duration(float64(copying)*float64(now)/float64(bytes))
			}
			start, err := time.Now(), r.checkRoomFor(c.path, bytes, copying)
			if err == nil {
				var frames int64
				var write func(context.Context, format.CreateOptions) error
				frames, write, err = c.copy()
				if copying = time.Since(start); err == nil {
					err = writeCheckpoint(ctx, journal.Checkpoint(frames), write)
				}
				if err == nil {
					saved = frames
				}
			}
			if err != nil && !told && ctx.Err() == nil {
				told = true
				journal.Warn(fmt.Errorf("a checkpoint of %s is left out: %w", c.path, err))
			}
			pause = max(leastCheckpointPause, checkpointShare*time.Since(start))
		}
	})
	return sync.OnceFunc(func() {
		cancel()
		done.Wait()
		journal.Reached(c.frames())
	})
}

// checkRoomFor refuses a checkpoint that could cost frames, or the output itself.
func (r *stageRun) checkRoomFor(path string, bytes int, copying time.Duration) error {
	if stream, ok := r.whole.(Buffered); ok && stream.Slack() < copying {
		return fmt.Errorf("copying it takes %v, in which the buffer would fill; enlarge %w", copying.Round(time.Millisecond), named("buffer"))
	}
	if free, err := output.FreeBytes(filepath.Dir(path)); err == nil && free < 3*int64(bytes) {
		return fmt.Errorf("its disk has only %s free", hostmem.Size(int(free)))
	}
	return nil
}

// checkFits refuses an output of an awaited stream that is larger than the free space.
func (r *stageRun) checkFits(path string, bytes int) error {
	if r.whole != Awaited || path == "" {
		return nil
	}
	if free, err := output.FreeBytes(filepath.Dir(path)); err == nil && free < int64(bytes) {
		return fmt.Errorf("cannot write %s: it needs %s, and its disk has %s free", path, hostmem.Size(bytes), hostmem.Size(int(free)))
	}
	return nil
}

func writeCheckpoint(ctx context.Context, group *output.Group, write func(context.Context, format.CreateOptions) error) error {
	defer group.Discard()
	if err := write(ctx, CreateOptions(output.Policy{Group: group})); err != nil {
		return err
	}
	return group.Commit()
}
