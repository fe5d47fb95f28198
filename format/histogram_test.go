package format

import (
	"path/filepath"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/testenv"
)

func TestHistogramMustFitItsFile(t *testing.T) {
	shape := frame.Shape{Rows: 1, Cols: 2}
	w, err := CreateHistogram(filepath.Join(t.TempDir(), "h.npy"), shape, 3, CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	d := hist.Description{Shape: shape, Axis: hist.Axis{Bins: 3, Hi: 1}}
	testenv.WantError(t, w.Commit(d, nil), "6 more counts")
	if err := w.Write(make([]uint32, 6)); err != nil {
		t.Fatal(err)
	}
	d.Shape, d.Bins = frame.Shape{Rows: 1, Cols: 3}, 2
	testenv.WantError(t, w.Commit(d, nil), "created for 1x2 pixels by 3 bins")
}
