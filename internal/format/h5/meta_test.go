package h5

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/survey"
	"github.com/sluice-xray/sluice/internal/testenv"
)

func TestMetaIsReadInPieces(t *testing.T) {
	needLibrary(t)
	info := frame.Info{Shape: frame.Shape{Rows: 50, Cols: 100}, Type: frame.Uint8}
	counts := []int{0, 3, pieceRows - 3, 1, 0, pieceRows + 1, 2, 0}
	want := frame.NewBatch(info, pieceRows+5)
	frame.Renumber(1, want.Meta)
	copy(want.Meta[pieceRows:], []frame.Meta{{Number: 3, LostPackets: 1, Lost: []frame.Span{{Start: 4, End: 9}}}})
	for i, count := range counts {
		for span := range count {
			want.Meta[i].Lost = append(want.Meta[i].Lost, frame.Span{Start: 2*span + i, End: 2*span + i + 1})
		}
	}
	source := testenv.Must(Open(writeFrames(t, info, want, 3), Options{}))
	defer source.Close()
	for first := range counts {
		got := make([]frame.Meta, want.Len()-first)
		testenv.Check(t, frame.ReadMeta(source, first, got))
		if !slices.EqualFunc(got, want.Meta[first:], sameMeta) {
			t.Errorf("other numbers or losses from frame %d on", first)
		}
	}
	if frame.ReadMeta(source, want.Len(), make([]frame.Meta, 1)) == nil {
		t.Error("read past the end")
	}
}

// BenchmarkSurvey does what sluice info does. Its time for a frame must not grow with the run.
func BenchmarkSurvey(b *testing.B) {
	needLibrary(b)
	info := frame.Info{Shape: frame.Shape{Rows: 8, Cols: 8}, Type: frame.Uint16}
	for _, lossy := range []bool{false, true} {
		for _, frames := range []int{50_000, 500_000} {
			b.Run(fmt.Sprintf("lossy=%t/frames=%d", lossy, frames), func(b *testing.B) {
				batch := frame.NewBatch(info, frames)
				for i := range batch.Meta {
					batch.Meta[i].Number = uint64(i + 1)
					if lossy {
						batch.Meta[i].LostPackets, batch.Meta[i].Lost = 1, []frame.Span{{Start: 0, End: 8}}
					}
				}
				path := writeFrames(b, info, batch, frames)
				for b.Loop() {
					source := testenv.Must(Open(path, Options{}))
					testenv.Must(survey.Frames(b.Context(), source, func(int) {}))
					source.Close()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*frames), "ns/frame")
			})
		}
	}
}
