package format_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/sum"
)

func TestAFileOfMeansGivesItsSumsBack(t *testing.T) {
	src := testenv.Must(frame.FromMemory(frame.Shape{Rows: 1, Cols: 2}, []uint16{1, 2, 3, 4, 5, frame.Absent}))
	phases := testenv.Must(group.NewSorter(group.Rule{Kind: group.Cycle, N: 2}, group.RunOf(src)))
	sums, _, err := sum.Frames(t.Context(), src, sum.Options{Wanted: sum.Wanted{Groups: phases}})
	testenv.Check(t, err)
	path := filepath.Join(t.TempDir(), "means.npy")
	testenv.Check(t, format.WriteSums(t.Context(), path, sums, true, format.CreateOptions{}))

	means := testenv.Must(format.OpenFrames(path, format.FrameOptions{}))
	defer means.Close()
	both := frame.NewBatch(means.Info(), 2)
	testenv.Check(t, means.Read(0, both))
	back := testenv.Must(format.ReadSums(path))
	if !slices.Equal(frame.Values[float64](both.Pixels), []float64{3, 2, 3, 4}) || !slices.Equal(back.Images[0].Whole, []int64{6, 2}) || back.Groups[0].Frames != 2 {
		t.Errorf("got the means %v, and the sums %+v", frame.Values[float64](both.Pixels), back)
	}
}
