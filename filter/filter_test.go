package filter

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/frame"
)

type sinkFunc func(frame.Batch) error

func (f sinkFunc) Write(b frame.Batch) error { return f(b) }

// lossy is a detector's source with the same losses in every frame.
type lossy struct {
	frame.Source
	lost []frame.Span
}

func (l lossy) Info() frame.Info {
	info := l.Source.Info()
	info.Detector = frame.Moench
	return info
}

func (l lossy) Read(first int, into frame.Batch) error {
	err := l.Source.Read(first, into)
	for i := range into.Meta {
		into.Meta[i].Lost, into.Meta[i].LostPackets = append(into.Meta[i].Lost, l.lost...), len(l.lost)
	}
	return err
}

func setUp(t *testing.T, pixels []uint16) (frame.Source, Options) {
	t.Helper()
	src, srcErr := frame.FromMemory(frame.Shape{Rows: 1, Cols: len(pixels)}, pixels)
	chain, chainErr := ParseChain("threshold=1")
	if err := errors.Join(srcErr, chainErr); err != nil {
		t.Fatal(err)
	}
	return src, Options{Chain: chain, Scale: Scale{10, 266}}
}

func TestAbsentPixelsAreBlackAndCountedOnce(t *testing.T) {
	pixels := slices.Repeat([]uint16{300}, 1000)
	pixels[0], pixels[1], pixels[2], pixels[999] = 9, 10, frame.Absent, frame.Absent
	src, o := setUp(t, pixels)
	var got []byte
	s, err := Apply(t.Context(), lossy{src, []frame.Span{{Start: 900, End: 1000}, {Start: 10, End: 20}, {Start: 15, End: 30}}},
		sinkFunc(func(b frame.Batch) error { got = slices.Clone(b.Pixels); return nil }), o)
	if err != nil {
		t.Fatal(err)
	}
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
	src, o := setUp(t, []uint16{1})
	full := errors.New("the disk is full")
	if _, err := Apply(t.Context(), src, sinkFunc(func(frame.Batch) error { return full }), o); !errors.Is(err, full) {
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
