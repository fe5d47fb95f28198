package hist_test

import (
	"errors"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/testenv"
)

func TestClosedFillerGivesNoEmptyHistogram(t *testing.T) {
	src := testenv.Must(frame.FromMemory(frame.Shape{Rows: 1, Cols: 1}, []uint16{1}))
	filler := testenv.Must(hist.NewFiller(src, hist.Options{Axis: hist.Axis{Bins: 2, Hi: 2}}))
	testenv.Must(filler.Fill(t.Context(), src))
	testenv.Check(t, errors.Join(filler.Close(), filler.Close()))
	_, err := filler.Histogram()
	testenv.WantError(t, err, "closed")
	_, err = filler.Fill(t.Context(), src)
	testenv.WantError(t, err, "closed")
}
