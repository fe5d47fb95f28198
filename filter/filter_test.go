package filter

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
)

func setUp(pixels []uint16) (frame.Source, Options) {
	src := testenv.Must(frame.FromMemory(frame.Shape{Rows: 1, Cols: len(pixels)}, pixels))
	return src, Options{Chain: testenv.Must(ParseChain("threshold=1")), Scale: Scale{10, 266}}
}

func TestAbsentPixelsAreBlackAndCountedOnce(t *testing.T) {
	pixels := slices.Repeat([]uint16{300}, 1000)
	pixels[0], pixels[1], pixels[2], pixels[999] = 9, 10, frame.Absent, frame.Absent
	src, o := setUp(pixels)
	lossy := testenv.Spoilt(src, frame.Moench, func(_ int, _ []byte, m *frame.Meta) {
		m.LostPackets, m.Lost = 3, []frame.Span{{Start: 900, End: 1000}, {Start: 10, End: 20}, {Start: 15, End: 30}}
	})
	var got []byte
	s := testenv.Must(Apply(t.Context(), lossy, frame.SinkFunc(func(b frame.Batch) error { got = slices.Clone(b.Pixels); return nil }), o))
	want := bytes.Repeat([]byte{255}, 1000)
	clear(want[:3])
	clear(want[10:30])
	clear(want[900:])
	if !bytes.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	if want := (Totals{Frames: 1, Losses: frame.Losses{IncompleteFrames: 1, LostPackets: 3}, Clipped: Clipped{Below: 1, Above: 877, Absent: 121}}); s.Totals != want || len(s.Warnings) != 1 {
		t.Errorf("got %+v and %q, want %+v and a warning", s.Totals, s.Warnings, want)
	}
}

func TestErrors(t *testing.T) {
	src, o := setUp([]uint16{1})
	full := errors.New("the disk is full")
	if _, err := Apply(t.Context(), src, frame.SinkFunc(func(frame.Batch) error { return full }), o); !errors.Is(err, full) {
		t.Errorf("a failing sink gives %v", err)
	}
	for _, bad := range []Options{{Scale: o.Scale}, {Chain: o.Chain}, {Chain: o.Chain, Scale: Scale{2, 1}}} {
		if _, err := Apply(t.Context(), src, nil, bad); err == nil {
			t.Errorf("%+v is accepted", bad)
		}
	}
	for _, text := range []string{"", "5", "0:0", "0:inf", "nan:1", "1,5:2"} {
		if err := new(Scale).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("the scale %q is accepted", text)
		}
	}
}
