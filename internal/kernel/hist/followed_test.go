package hist

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/followtest"
)

// Package follow tests the values, so plain Go on one thread stands in for the model.
func TestExactWithAFollowedPedestal(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, _ string, o compute.Options) {
		for seed := range uint64(12) {
			r := rand.New(rand.NewPCG(seed, 5))
			s := followtest.Random(r, frame.Shape{Rows: 1 + r.IntN(20), Cols: 1 + r.IntN(50)}, 1+r.IntN(200), true)
			run := func(o compute.Options) (counts []uint32, outside Outside) {
				stage := testenv.Must(Start(s.Source, Config{Axis: Axis{Bins: 90, Lo: -100, Hi: 800}, Masked: make([]bool, len(s.Level)),
					Followed: s.Run(new([]follow.Frame)), Around: func(slot *pipeline.Slot, add Adder) error { return add(slot, make([]int, slot.Frames.Len())) }}, o))
				defer stage.Close()
				o.Batch = stage.Ring().Batch
				testenv.Check(t, followtest.RunOnOneThread(offload.Job(stage, s.Source, o, nil)))
				outside, err := stage.ReadOut([]int{0}, func(piece []byte) error { counts = append(counts, frame.Values[uint32](piece)...); return nil })
				testenv.Check(t, err)
				return counts, outside
			}
			o.Threads, o.Batch = 1+r.IntN(3), 1+r.IntN(100)
			want, wantOutside := run(compute.Options{Device: compute.CPU, Threads: 1, Plain: true})
			if got, outside := run(o); !slices.Equal(got, want) || outside != wantOutside || slices.Max(want) == 0 {
				t.Fatalf("%v: the counts differ, with %+v outside for %+v", s, outside, wantOutside)
			}
		}
	})
}
