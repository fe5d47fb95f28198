package pipeline

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
)

var errBroken = errors.New("broken")

// counting marks each frame with its position, and fails at one.
type counting struct {
	info   frame.Info
	failAt int
	read   atomic.Int64
}

func newCounting(frames, side int) *counting {
	return &counting{info: frame.Info{Name: "counting", Shape: frame.Shape{Rows: side, Cols: side}, Type: frame.Uint8, Frames: frames}, failAt: -1}
}

func (c *counting) Info() frame.Info { return c.info }
func (c *counting) Close() error     { return nil }

func (c *counting) Read(first int, into frame.Batch) error {
	for i := range into.Meta {
		if first+i == c.failAt {
			return errBroken
		}
		runtime.Gosched()
		into.Meta[i].Reset(uint64(first + i))
		into.Frame(i)[0] = byte(first + i)
		c.read.Add(1)
	}
	return c.info.CheckRead(first, into)
}

func TestEveryStepSeesEveryFrameInOrderWithinTheRing(t *testing.T) {
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 0))
		src := newCounting(r.IntN(200), []int{4, 600}[seed%2]) // large frames split a batch between readers
		ring := Ring{Batch: 1 + r.IntN(9), Depth: 1 + r.IntN(4), Readers: 1 + r.IntN(4)}
		seen, progress := make([]int, 1+r.IntN(3)), 0
		job := Job{Source: src, Ring: ring, Options: compute.Options{Progress: func(done int) { progress = done }}}
		for i := range seen {
			job.Steps = append(job.Steps, Step{Engine: Compute, Do: func(slot *Slot) error {
				if ahead := int(src.read.Load()) - seen[i]; ahead > ring.Batch*ring.Depth {
					t.Errorf("seed %d: reading is %d frames ahead", seed, ahead)
				}
				for f, meta := range slot.Frames.Meta {
					if int(meta.Number) != seen[i] || slot.Frames.Frame(f)[0] != byte(seen[i]) {
						t.Errorf("seed %d: step %d got frame %d for %d", seed, i, meta.Number, seen[i])
					}
					seen[i]++
				}
				return nil
			}})
		}
		line, err := job.Run(t.Context())
		if want := src.info.Frames; err != nil || line.Frames != want || progress != want || seen[len(seen)-1] != want {
			t.Fatalf("seed %d: saw %v of %d frames, progress %d, error %v", seed, seen, want, progress, err)
		}
	}
}

func TestFailureAnywhereStopsTheRunBeforeTheBadFrame(t *testing.T) {
	for _, where := range []string{"read", "step", "sink", "cancel"} {
		ctx, cancel := context.WithCancelCause(t.Context())
		src, written := newCounting(1_000_000, 2), 0
		failsIn := func(place string, slot *Slot) error {
			if place == where && slot.First == 40 {
				return errBroken
			}
			return nil
		}
		if where == "read" {
			src.failAt = 41
		}
		_, err := Job{Source: src, Options: compute.Options{Batch: 4}, Steps: []Step{
			{Do: func(slot *Slot) error {
				if failsIn("cancel", slot) != nil {
					cancel(errBroken)
				}
				return failsIn("step", slot)
			}},
			{Do: func(slot *Slot) error { written = slot.First; return failsIn("sink", slot) }},
		}}.Run(ctx)
		if !errors.Is(err, errBroken) || written > 40 || written == 40 && where != "sink" || src.read.Load() > 100 {
			t.Errorf("%s: error %v after writing frame %d and reading %d", where, err, written, src.read.Load())
		}
		cancel(nil)
	}
}

func TestHugeBatchIsRefused(t *testing.T) {
	_, err := Job{Source: newCounting(1000, 4096), Options: compute.Options{Batch: 1000}, Steps: []Step{{}}}.Run(t.Context())
	if err == nil || !strings.Contains(option.Flags.Text(err), "--batch 128") {
		t.Errorf("got %v", err)
	}
}
