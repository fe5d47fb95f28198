package live

import (
	"cmp"
	"image"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/sls"
)

// BenchmarkLoopback sends and receives frames of 400x400, and does nothing with them.
func BenchmarkLoopback(b *testing.B) {
	shape := frame.Shape{Rows: 400, Cols: 400}
	const frames = 500
	src := must(frame.FromMemory(shape, slices.Repeat([]uint16{1}, frames*shape.Pixels())))
	r := newRig(b, 1, small, Options{})
	b.SetBytes(int64(frames * src.Info().FrameBytes()))
	b.ReportAllocs()
	for b.Loop() {
		sent := make(chan error)
		go func() { sent <- (&Replay{Ports: r.publishers}).Send(b.Context(), src) }()
		a := <-r.Acquisitions()
		if err := cmp.Or(a.Drain(b.Context(), nil), <-sent); err != nil {
			b.Fatal(err)
		}
		_ = a.Close()
	}
}

func BenchmarkHeader(b *testing.B) {
	h := header{Geometry: sls.Geometry{Code: 5, Bits: 16, Port: frame.Shape{Rows: 400, Cols: 400}, Grid: image.Pt(1, 1), Bytes: 320000}, data: true, number: 12345}
	text := h.appendTo(nil)
	b.ReportAllocs()
	for b.Loop() {
		if err := h.parse(text); err != nil {
			b.Fatal(err)
		}
	}
}
