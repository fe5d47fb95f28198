package frame_test

import (
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/testenv"
)

func TestParseShape(t *testing.T) {
	for _, text := range []string{"512x1024", "512X1024", " 512 × 1024 "} {
		if shape, err := frame.ParseShape(text); err != nil || shape != (frame.Shape{Rows: 512, Cols: 1024}) {
			t.Errorf("%q gives %v, %v", text, shape, err)
		}
	}
	for _, text := range []string{"", "400", "0x4", "-1x4", "4x4x4", "20000x20000", "9223372036854775807x2"} {
		if _, err := frame.ParseShape(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func onePixel(t *testing.T, values ...uint16) frame.Source {
	src, err := frame.FromMemory(frame.Shape{Rows: 1, Cols: 1}, values)
	testenv.Check(t, err)
	return src
}

func TestEverySliceOfAConcatenation(t *testing.T) {
	all, err := frame.Concat(onePixel(t, 0, 1), onePixel(t), onePixel(t, 2), onePixel(t, 3, 4, 5))
	testenv.Check(t, err)
	values, numbers := []uint16{0, 1, 2, 3, 4, 5}, []uint64{0, 1, 0, 0, 1, 2}
	for first := range 6 {
		for end := first + 1; end < 9; end++ {
			part, err := frame.Slice(all, first, end)
			testenv.Check(t, err)
			batch := frame.NewBatch(part.Info(), part.Info().Frames)
			err = part.Read(0, batch)
			if got := unsafeslice.As[uint16](batch.Pixels); err != nil || !slices.Equal(got, values[first:min(end, 6)]) || batch.Meta[0].Number != numbers[first] {
				t.Errorf("%d:%d gives %v numbered from %d, %v", first, end, got, batch.Meta[0].Number, err)
			}
			if view := part.(frame.Viewer).View(0, batch.Meta); view != nil && !slices.Equal(view, batch.Pixels) {
				t.Errorf("%d:%d views %v", first, end, view)
			}
			if part.Read(1, batch) == nil {
				t.Errorf("%d:%d reads past its end", first, end)
			}
		}
	}
	if _, err := frame.Slice(all, 6, 8); err == nil {
		t.Error("a range past the last frame is accepted")
	}
}

func TestConcatNamesBothShapes(t *testing.T) {
	wide, _ := frame.FromMemory(frame.Shape{Rows: 1, Cols: 2}, []uint16{})
	_, err := frame.Concat(onePixel(t, 1), wide)
	testenv.WantError(t, err, "1x1", "1x2")
}

func TestConcatHasTheFieldsThatAllPartsHave(t *testing.T) {
	with := func(fields frame.Fields) frame.Source {
		src := onePixel(t, 1)
		info := src.Info()
		info.Fields = fields
		return frame.Wrap(src, info, frame.Changes{})
	}
	all, err := frame.Concat(with(frame.HasTimestamp|frame.HasBunchID), with(frame.HasBunchID|frame.HasCell))
	if err != nil || all.Info().Fields != frame.HasBunchID {
		t.Errorf("got %v, %v", all, err)
	}
}
