package hist_test

import (
	"errors"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestClosedFillerGivesNoEmptyHistogram(t *testing.T) {
	src := must(frame.FromMemory(frame.Shape{Rows: 1, Cols: 1}, []uint16{1}))
	filler := must(hist.NewFiller(src, hist.Options{Axis: hist.Axis{Bins: 2, Hi: 2}}))
	must(filler.Fill(t.Context(), src))
	if err := errors.Join(filler.Close(), filler.Close()); err != nil {
		t.Fatal(err)
	}
	_, err := filler.Histogram()
	testenv.WantError(t, err, "closed")
	_, err = filler.Fill(t.Context(), src)
	testenv.WantError(t, err, "closed")
}
