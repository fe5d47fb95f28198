package bench

import (
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
)

func TestSumMeasuresEachCaseAgainstItsFloor(t *testing.T) {
	results, err := Sum(t.Context(), Options{Shape: frame.Shape{Rows: 16, Cols: 16}, Frames: 1100, Repeats: 1, Dir: t.TempDir(),
		Compute: compute.Options{Device: compute.CPU}, Started: func(string) {}})
	testenv.Check(t, err)
	if len(results) != 7 || results[1].Floor != "read" || results[3].Floor != "raw" || results[3].Groups != 1000 || results[6].Floor != "subtracted" || results[6].Frames != 1100 {
		t.Errorf("%+v", results)
	}
}
