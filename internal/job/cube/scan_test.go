package cube

import (
	"math"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/frame"
)

// scan is a run of five steps from 100 down, whose second frame has lost its last pixel.
type scan struct {
	frame.Source
	numbers []uint64
}

func (s scan) Info() frame.Info {
	info := s.Source.Info()
	info.Details = map[string]any{"scan": map[string]any{"start": 100, "stop": 60, "step": -10}}
	return info
}

func (s scan) Read(first int, into frame.Batch) error {
	err := s.Source.Read(first, into)
	into.Meta[0].Number = s.numbers[first]
	if first == 1 {
		into.Meta[0].Lost = []frame.Span{{Start: 1, End: 2}}
	}
	return err
}

func TestScansGoByFrameNumbers(t *testing.T) {
	frames, err := frame.FromMemory(frame.Shape{Rows: 1, Cols: 2}, []uint16{1, 2, 3, 4, 5, 6})
	if err != nil {
		t.Fatal(err)
	}
	c, err := ReadScan(t.Context(), scan{frames, []uint64{7, 8, 11}})
	if err != nil {
		t.Fatal(err)
	}
	var whole, holed fit.Curve
	c.Load(0, &whole)
	c.Load(1, &holed)
	if !slices.Equal(whole.X, []float64{100, 90, 60}) || !slices.Equal(whole.Y, []float64{1, 3, 5}) || len(c.Warnings) != 0 {
		t.Errorf("got %v, with the warnings %q", whole, c.Warnings)
	}
	if holed.Y[0] != 2 || !math.IsNaN(holed.Y[1]) {
		t.Errorf("got %v", holed)
	}
	if c, err = ReadScan(t.Context(), scan{frames, []uint64{7, 8, 10}}); err != nil || !slices.Equal(c.X, []float64{100, 90, 70}) || len(c.Warnings) != 1 {
		t.Errorf("a scan that lacks one of its ends gave %+v, %v", c, err)
	}
	if c, err = ReadScan(t.Context(), scan{frames, []uint64{7, 8, 12}}); err != nil || c.X != nil || len(c.Warnings) != 1 {
		t.Errorf("a frame beyond the scan gave %+v, %v", c, err)
	}
}
