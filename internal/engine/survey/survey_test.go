package survey

import (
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
