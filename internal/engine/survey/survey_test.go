package survey

import (
	"errors"
	"reflect"
	"testing"

	"github.com/sluice-xray/sluice/frame"
)

func TestNumbering(t *testing.T) {
	for _, c := range []struct {
		numbers []uint64
		want    Numbering
	}{
		{nil, Numbering{Gaps: []Range{}}},
		{[]uint64{5, 6, 9, 11}, Numbering{5, 11, 3, []Range{{7, 8}, {10, 10}}, 0}},
		{[]uint64{1, 0, 3, 2}, Numbering{0, 3, 0, []Range{}, 2}},
		{[]uint64{1, 2, 3, 4, 2, 2, 6}, Numbering{1, 6, 1, []Range{{5, 5}}, 2}},
	} {
		var tally Tally
		for _, number := range c.numbers {
			tally.AddNumber(number)
		}
		if got := tally.Losses().Numbering; !reflect.DeepEqual(got, c.want) {
			t.Errorf("%v: got %+v", c.numbers, got)
		}
	}
}

func TestLostPacketsAndHoles(t *testing.T) {
	var tally Tally
	tally.Add([]frame.Meta{{Number: 101, LostPackets: 2}, {Number: 0}, {Number: 103, LostPackets: 1}})
	want := Losses{Numbering{101, 103, 1, []Range{{102, 102}}, 0}, 3, 2, []uint64{101, 103}}
	if got := tally.Losses(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

// headersOnly numbers its frames from 100, and has no pixels to read.
type headersOnly struct{ frame.Source }

func (headersOnly) Read(int, frame.Batch) error { return errors.New("the pixels were read") }

func (headersOnly) ReadMeta(first int, into []frame.Meta) error {
	for i := range into {
		into[i].Reset(uint64(100 + first + i))
	}
	return nil
}

func TestReadMetaOfJoinedSources(t *testing.T) {
	memory, _ := frame.FromMemory(frame.Shape{Rows: 1, Cols: 1}, make([]uint16, 3))
	plain := struct{ frame.Source }{memory}
	for _, c := range []struct {
		parts [2]frame.Source
		want  [3]uint64
	}{
		{[2]frame.Source{headersOnly{memory}, headersOnly{memory}}, [3]uint64{102, 100, 101}},
		{[2]frame.Source{plain, plain}, [3]uint64{2, 0, 1}},
	} {
		whole, _ := frame.Concat(c.parts[0], c.parts[1])
		part, _ := frame.Slice(whole, 1, 5)
		var meta [3]frame.Meta
		err := ReadMeta(part, 1, meta[:])
		if got := [3]uint64{meta[0].Number, meta[1].Number, meta[2].Number}; err != nil || got != c.want {
			t.Errorf("got %v and %v, want %v", got, err, c.want)
		}
		if ReadMeta(part, 2, meta[:]) == nil {
			t.Error("frames past the end were described")
		}
	}
}
