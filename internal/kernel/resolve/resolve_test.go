package resolve

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/sluice-xray/sluice/internal/kernel/photonfit"
)

func TestStructsMirrorThoseOfCUDA(t *testing.T) {
	var single photonfit.Single
	var pair photonfit.Pair
	got := []uintptr{unsafe.Sizeof(gpuArguments{}), unsafe.Sizeof(Ranks{}), unsafe.Sizeof(Record{}), unsafe.Offsetof(Totals{}.Overflows) / 8,
		unsafe.Offsetof(single.Photon) / 4, unsafe.Offsetof(single.Doubtful) / 4, unsafe.Offsetof(pair.Had) / 4, unsafe.Offsetof(pair.Again) / 4}
	if want := []uintptr{360, 3140, 16, 14, 12, 16, 50, 62}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPatchesAreChainsOfNeighbours(t *testing.T) {
	at := func(x, y float64, class, copies uint8) Record {
		return Record{X: int32(x * (1 << PositionBits)), Y: int32(y * (1 << PositionBits)), Class: class, Copies: copies}
	}
	records := []Record{
		at(5.5, 0.5, FirstShared, 1), at(20.5, 0.5, 0, 1), at(30.2, 0.2, FirstShared, 1), // the last has its partner off the sensor
		at(7.1, 1.9, FirstShared, 1), at(12.5, 1.5, FirstShared, 3),
		at(5.3, 3.6, FirstShared, 1), at(9.9, 3.5, FirstShared, 1), at(9.2, 4.1, FirstShared, 1),
	}
	if got, want := new(Patches).Sizes(records), []int{3, 1, 2, 3, 3, 3, 2, 2}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestABinCountsPastAByte(t *testing.T) {
	c := Canvas{Selection: Selection{Windows: [][2]float32{{0, 2}}}, Zoom: 1, Counts: []uint32{1<<32 - 700}}
	c.Shape.Rows, c.Shape.Cols = 1, 1
	for overflows, want := range []uint32{1<<32 - 100, 500} {
		c.Add(slices.Repeat([]Record{{Energy: 1, Copies: 200}}, 3), Counts{})
		_ = c.Look(func(totals Totals) {
			if c.Counts[0] != want || totals.Overflows != int64(overflows) {
				t.Errorf("a count of %d after %d overflows", c.Counts[0], totals.Overflows)
			}
		})
	}
}
