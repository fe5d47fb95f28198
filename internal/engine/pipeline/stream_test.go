package pipeline

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/adc"
)

// trickle announces its frames a few at a time.
type trickle struct {
	*counting
	t               *testing.T
	random          *rand.Rand
	frames          int
	end             error
	released        atomic.Int64
	watched         int
	announced, next atomic.Int64
}

func (s *trickle) Read(first int, into frame.Batch) error {
	if end := int64(first + into.Len()); int64(first) < s.released.Load() || end > s.announced.Load() {
		s.t.Errorf("reading frames %d:%d of %d:%d", first, end, s.released.Load(), s.announced.Load())
	}
	s.next.Store(int64(first + into.Len()))
	return s.counting.Read(first, into)
}

func (s *trickle) Await(_ context.Context, first, most int) (int, error) {
	if read := max(s.next.Load(), s.released.Load()); int(read) != first {
		s.t.Errorf("awaiting frame %d with %d read", first, read)
	}
	if first == s.frames {
		return 0, s.end
	}
	count := 1 + s.random.IntN(min(most, s.frames-first))
	s.announced.Store(int64(first + count))
	return count, nil
}

func (s *trickle) Release(end int)                                  { s.released.Store(int64(end)) }
func (s *trickle) Watch(end int, _ func() map[string]time.Duration) { s.watched = end }

func TestStreamEndsItsOwnBatchesAndIsReleasedBehindTheSink(t *testing.T) {
	const keep = 3
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 0))
		src, seen := &trickle{counting: newCounting(frame.Endless, 4), t: t, random: r, frames: r.IntN(200)}, 0
		sink := Step{Do: func(slot *Slot) error {
			if slot.First != seen || int(slot.Frames.Meta[0].Number) != seen || int(src.released.Load()) != max(0, seen-keep) {
				t.Errorf("seed %d: got frame %d for %d, with %d released", seed, slot.First, seen, src.released.Load())
			}
			seen += slot.Frames.Len()
			return nil
		}}
		line, err := Job{Source: adc.Values(src), Ring: Ring{Batch: 1 + r.IntN(9)}, Keep: keep, Steps: []Step{sink}}.Run(t.Context())
		if err != nil || line.Frames != src.frames || seen != src.frames || src.watched != src.frames {
			t.Fatalf("seed %d: saw %d and watched %d of %d frames, error %v", seed, seen, src.watched, src.frames, err)
		}
	}
}

func TestBrokenStreamFailsTheRun(t *testing.T) {
	src := &trickle{counting: newCounting(frame.Endless, 4), t: t, end: errBroken}
	if _, err := (Job{Source: src, Steps: []Step{{}}}).Run(t.Context()); !errors.Is(err, errBroken) {
		t.Errorf("got %v", err)
	}
}

func TestWrappedStreamsRunThroughThePipeline(t *testing.T) {
	must := func(src frame.Source, err error) frame.Source {
		if err != nil {
			t.Fatal(err)
		}
		return src
	}
	const frames, held = 60, 7 // in the stream, and in memory
	behindMemory := func(s frame.Source) frame.Source {
		pixels := make([]uint8, held*16)
		for i := range held {
			pixels[i*16] = uint8(i - held) // so that the marks count on through 0
		}
		return must(frame.Concat(must(frame.FromMemory(s.Info().Shape, pixels)), s))
	}
	for name, c := range map[string]struct {
		wrap               func(frame.Source) frame.Source
		first, end, length int // positions in the stream, and Info.Frames
	}{
		"detector":        {func(s frame.Source) frame.Source { return frame.WithDetector(s, frame.Moench) }, 0, frames, frame.Endless},
		"range":           {func(s frame.Source) frame.Source { return must(frame.Slice(s, 11, 40)) }, 11, 40, 29},
		"rest":            {func(s frame.Source) frame.Source { return must(frame.Slice(s, 11, math.MaxInt)) }, 11, frames, frame.Endless},
		"past the end":    {func(s frame.Source) frame.Source { return must(frame.Slice(s, 70, 80)) }, frames, frames, 10},
		"concat":          {behindMemory, -held, frames, frame.Endless},
		"range of concat": {func(s frame.Source) frame.Source { return must(frame.Slice(behindMemory(s), 3, 30)) }, 3 - held, 30 - held, 27},
	} {
		for seed := range uint64(10) {
			r := rand.New(rand.NewPCG(seed, 0))
			stream := &trickle{counting: newCounting(frame.Endless, 4), t: t, random: r, frames: frames}
			src, at := c.wrap(stream), c.first
			_, err := Job{Source: src, Ring: Ring{Batch: 1 + r.IntN(9)}, Steps: []Step{{Do: func(slot *Slot) error {
				for i := range slot.Frames.Len() {
					if mark := slot.Frames.Frame(i)[0]; mark != byte(at) {
						t.Errorf("%s: got frame %d for %d", name, mark, at)
					}
					at++
				}
				return nil
			}}}}.Run(t.Context())
			if err != nil || at != c.end || src.Info().Frames != c.length || int(stream.released.Load()) != c.end || c.end > c.first && stream.watched != c.end {
				t.Errorf("%s: of %d frames, saw up to %d, released %d and watched %d, error %v",
					name, src.Info().Frames, at, stream.released.Load(), stream.watched, err)
			}
		}
	}
}

func TestNothingFollowsAStream(t *testing.T) {
	_, err := frame.Concat(&trickle{counting: newCounting(frame.Endless, 4)}, newCounting(1, 4))
	if err == nil || !strings.Contains(err.Error(), "is a stream") {
		t.Errorf("got %v", err)
	}
}
