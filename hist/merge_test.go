package hist

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/format/grouptable"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/photon"
)

// byTable counts one photon for each frame of a table, whose energy is the frame's number.
func byTable(t *testing.T, table string, numbers ...uint64) *Histogram {
	rule := group.Rule{Kind: group.Listed, Table: testenv.Must(grouptable.Read("table", strings.NewReader(table), nil))}
	run := group.Run{Inputs: []frame.Input{{Frames: len(numbers)}}, Frames: len(numbers)}
	sums := ClusterSums{Groups: testenv.Must(group.NewSorter(rule, run))}
	testenv.Check(t, sums.Begin(frame.Shape{Rows: 1, Cols: 1}, Axis{Bins: 4, Hi: 4}))
	var b photon.Batch
	for _, number := range numbers {
		b.Add(number, 1)[0] = photon.Photon{Frame: number, X: 1, Y: 1, Energy: float64(number), Shared: int(1 + number/3)}
	}
	testenv.Check(t, PhotonEnergies(sums).Write(&b))
	sums.Finish()
	return sums.Histogram
}

func TestMergeMatchesGroupsByTheirValues(t *testing.T) {
	const table = "frame,delay\n0,30\n1,10\n2,20\n3,30\n"
	sum := testenv.Must(Merge(byTable(t, table, 0, 1), byTable(t, table, 2, 3, 4)))
	want := []uint32{0, 1, 0, 0, 0, 0, 1, 0, 1, 0, 0, 1}
	if !slices.Equal(sum.Counts, want) || sum.Totals != (Totals{Frames: 5, InRange: 4}) || sum.LeftOut() != 1 || sum.Groups[2].Frames != 2 {
		t.Errorf("got %+v", sum)
	}
	if lone := [][]uint64{{0, 1, 0, 0}, {0, 0, 1, 0}, {1, 0, 0, 0}}; !reflect.DeepEqual(sum.Measured, &Spectra{All: []uint64{1, 1, 1, 0}, Groups: lone}) {
		t.Errorf("the lone photons give %+v", sum.Measured)
	}
	if whole := byTable(t, table, 0, 1, 2, 3, 4); !reflect.DeepEqual(whole, sum) {
		t.Errorf("the whole run gives %+v, and its parts %+v", whole, sum)
	}
	other := testenv.Must(New(sum.Shape, sum.Axis, Sums))
	_, err := Merge(sum, other)
	testenv.WantError(t, err, "not grouped")
	other.Unit = KeV
	_, err = Merge(sum, other)
	testenv.WantError(t, err, "differ")
}

func TestABinThatOutgrowsUint32WidensTheCounts(t *testing.T) {
	h := testenv.Must(New(frame.Shape{Rows: 1, Cols: 1}, Axis{Bins: 2, Hi: 2}, Sums))
	h.Counts[0], h.Counts[1] = 7, math.MaxUint32-1
	if h.Add(0, 1); h.Wide {
		t.Fatal("uint32 still holds the counts")
	}
	if sum := testenv.Must(Merge(h, h)); !slices.Equal(sum.WideCounts, []uint64{14, 2 * math.MaxUint32}) {
		t.Errorf("the sum is %+v", sum)
	}
	if h.Add(0, 1); !slices.Equal(h.WideCounts, []uint64{7, 1 << 32}) || h.CountType() != frame.Uint64 {
		t.Errorf("got %+v", h)
	}
}
