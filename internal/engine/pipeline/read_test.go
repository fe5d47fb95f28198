package pipeline

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/wire"
	"github.com/sluice-xray/sluice/timeline"
)

func TestFramesArePackedWhereThatSavesTime(t *testing.T) {
	for _, c := range []struct {
		side           int
		viewed, packed bool
	}{{7, true, true}, {7, false, true}, {400, true, true}, {400, false, true}, {800, true, true}, {800, false, false}} {
		r, shape := rand.New(rand.NewPCG(1, 1)), frame.Shape{Rows: c.side, Cols: c.side}
		want := make([]uint16, 11*shape.Pixels())
		for i := range want {
			want[i] = uint16(r.IntN(300))
		}
		src, _ := frame.FromMemory(shape, want)
		if !c.viewed {
			src = struct{ frame.Source }{src}
		}
		ring, code := Ring{Batch: 4, Depth: 2, Readers: 3, InPlace: func([]byte) bool { return false }}, wire.NewCode(slices.Repeat([]uint16{150}, shape.Pixels()))
		for range ring.Depth {
			ring.Packed = append(ring.Packed, code.NewBatch(make([]byte, code.MostBytes(ring.Batch))))
		}
		got := make([]uint16, len(want))
		_, err := Job{Source: src, Ring: ring, Steps: []Step{{Do: func(slot *Slot) error {
			if last := slot.Frames.Len() - 1; (slot.Packed != nil) != c.packed || int(slot.Frames.Meta[last].Number) != slot.First+last {
				t.Errorf("%+v: the batch at %d is %+v, packed in %p", c, slot.First, slot.Frames.Meta, slot.Packed)
			} else if c.packed {
				slot.Packed.Unpack(got[slot.First*shape.Pixels():])
			} else {
				copy(got[slot.First*shape.Pixels():], unsafeslice.As[uint16](slot.Frames.Pixels))
			}
			return nil
		}}}}.Run(t.Context())
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%+v: the frames came out changed, with the error %v", c, err)
		}
	}
}

type residentFrames struct{ *counting }

func (residentFrames) Resident(first int, _ []frame.Meta) uintptr { return 1000 + uintptr(first) }

func TestResidentFramesAreReadOnlyWhereABatchSpansTwoSources(t *testing.T) {
	first, second := residentFrames{newCounting(6, 2)}, residentFrames{newCounting(6, 2)}
	src, _ := frame.Concat(first, second)
	var addresses []uintptr
	_, err := Job{Source: src, Ring: Ring{Batch: 4, Resident: IsResident(src)}, Steps: []Step{{Do: func(slot *Slot) error {
		addresses = append(addresses, slot.Resident)
		return nil
	}}}}.Run(t.Context())
	if read := first.read.Load() + second.read.Load(); err != nil || read != 4 || !slices.Equal(addresses, []uintptr{1000, 0, 1002}) {
		t.Errorf("got the addresses %v after reading %d frames, and %v", addresses, read, err)
	}
}

func TestSharedWorkIsDoneBeforeTheNextStep(t *testing.T) {
	var marks [3][100]int
	share := Step{Do: func(slot *Slot) error {
		slot.Share(Widen, 100, 7, func(slot *Slot, first, end int) {
			for i := first; i < end; i++ {
				marks[slot.Index][i] += slot.First + 1
			}
		})
		return nil
	}}
	check := Step{Do: func(slot *Slot) error {
		if !slices.Equal(marks[slot.Index][:], slices.Repeat([]int{slot.First + 1}, 100)) {
			t.Errorf("the batch at %d has %v", slot.First, marks[slot.Index])
		}
		clear(marks[slot.Index][:])
		return nil
	}}
	line, err := Job{Source: newCounting(50, 2), Ring: Ring{Batch: 2, Depth: 3, Readers: 3}, Steps: []Step{share, check}}.Run(t.Context())
	if err != nil || !slices.ContainsFunc(line.Explain().Engines, func(l timeline.Load) bool { return l.Engine == Widen }) {
		t.Errorf("got %v, %v", line, err)
	}
}

func packingRing(pixels, batch, depth int) Ring {
	ring, code := Ring{Batch: batch, Depth: depth}, wire.NewCode(make([]uint16, pixels))
	for range depth {
		ring.Packed = append(ring.Packed, code.NewBatch(make([]byte, code.MostBytes(batch))))
	}
	return ring
}

func TestAFailedReadIsNeverPackedAndPassedOn(t *testing.T) {
	src := newCounting(20, 2)
	src.info.Type, src.failAt = frame.Uint16, 9
	_, err := Job{Source: src, Ring: packingRing(4, 4, 2), Steps: []Step{{Do: func(slot *Slot) error {
		if slot.Packed == nil || slot.First+slot.Frames.Len() > src.failAt {
			t.Errorf("got the batch at %d, packed in %p", slot.First, slot.Packed)
		}
		return nil
	}}}}.Run(t.Context())
	if !errors.Is(err, errBroken) {
		t.Errorf("got %v", err)
	}
}

func TestASlotKeepsNothingOfItsLastBatchsForm(t *testing.T) {
	onGPU, file := residentFrames{newCounting(2, 2)}, newCounting(2, 2)
	onGPU.info.Type, file.info.Type = frame.Uint16, frame.Uint16
	memory, _ := frame.FromMemory(file.info.Shape, make([]uint16, 8))
	src, _ := frame.Concat(file, memory, file, onGPU, file)
	ring := packingRing(4, 2, 1)
	ring.Resident = true
	var got [][2]bool
	_, err := Job{Source: src, Ring: ring, Steps: []Step{{Do: func(slot *Slot) error {
		got = append(got, [2]bool{slot.Packed != nil, slot.Resident != 0})
		return nil
	}}}}.Run(t.Context())
	if packed, resident := [2]bool{true, false}, [2]bool{false, true}; err != nil || !slices.Equal(got, [][2]bool{packed, {}, packed, resident, packed}) {
		t.Errorf("the batches were packed and resident as in %v, with the error %v", got, err)
	}
}
