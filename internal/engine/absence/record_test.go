package absence

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/frame"
)

func TestARecordThatIsCutStoredAndJoinedIsTheSame(t *testing.T) {
	const frames, pixels = 60, 40
	random := rand.New(rand.NewPCG(1, 2))
	some := func() Spans { return Where(pixels, func(int) bool { return random.IntN(8) == 0 }) }
	for range 50 {
		whole, lost := &Record{Frames: frames, Masked: some()}, make([]Spans, frames)
		for i := 1; i < frames; i++ {
			if lost[i] = [...]Spans{nil, lost[i-1], some()}[random.IntN(3)]; lost[i] != nil {
				whole.Add(i, lost[i])
			}
			both, either := lost[i].And(whole.Masked), lost[i].Or(whole.Masked)
			for pixel := range pixels {
				if a, b := slices.Contains(slices.Collect(lost[i].All), pixel), whole.Masked.Has(pixel); both.Has(pixel) != (a && b) || either.Has(pixel) != (a || b) {
					t.Fatalf("%v and %v give %v and %v", lost[i], whole.Masked, both, either)
				}
			}
		}
		text, _ := json.Marshal(whole)
		var read, joined Record
		if err := json.Unmarshal(text, &read); err != nil {
			t.Fatal(err)
		}
		cut := random.IntN(frames)
		joined.Append(&read, 0, cut)
		joined.Append(&read, cut, frames)
		again, _ := json.Marshal(&joined)
		for i := range frames {
			if !slices.Equal(joined.At(i), lost[i]) || string(again) != string(text) {
				t.Fatalf("frame %d lacks %v, not %v, in %s", i, joined.At(i), lost[i], again)
			}
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add([]byte{1, 2, 3, 4, 2, 1, 0, 9})
	f.Fuzz(func(t *testing.T, plain []byte) {
		var r Record
		if r.parse(stored{Frames: 100}, plain) != nil || !r.Fits(100, frame.Shape{Rows: 8, Cols: 8}) {
			return
		}
		for i := range r.Frames {
			if lost := r.At(i); lost.Pixels() > 64 {
				t.Fatalf("frame %d lacks %v", i, lost)
			}
		}
	})
}
