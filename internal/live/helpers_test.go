package live

import (
	"bytes"
	"cmp"
	"image"
	"testing"
	"time"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/sls"
	"github.com/sluice-xray/sluice/internal/live/zmtp"
)

// rig is a detector of 8-bit pixels whose ports lie one above another, and a receiver.
type rig struct {
	*Receiver
	t          testing.TB
	publishers []*zmtp.Publisher
	geometry   sls.Geometry
}

func newRig(t testing.TB, ports int, port frame.Shape, o Options) *rig {
	t.Helper()
	o.Timeout = cmp.Or(o.Timeout, time.Hour)
	return startRig(t, ports, port, o)
}

func startRig(t testing.TB, ports int, port frame.Shape, o Options) *rig {
	t.Helper()
	r := &rig{t: t, geometry: sls.Geometry{Bits: 8, Port: port, Grid: image.Pt(1, ports), Bytes: port.Pixels()}}
	for range ports {
		p, err := zmtp.Publish("127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = p.Close() })
		r.publishers, o.Addresses = append(r.publishers, p), append(o.Addresses, p.Address())
	}
	var err error
	o.Tell = func(string) {}
	if r.Receiver, err = Connect(t.Context(), o); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	(&Replay{Ports: r.publishers}).AwaitSubscribers(t.Context())
	return r
}

func pixelOf(port int, number uint64) byte { return byte(7*number+uint64(port)) % 0xFF }

// send fills a port's payloads with pixelOf.
func (r *rig) send(port int, numbers ...uint64) {
	for _, number := range numbers {
		h := header{Geometry: r.geometry, data: true, complete: true, number: number, index: number, row: port}
		r.publishers[port].Send(h.appendTo(nil), bytes.Repeat([]byte{pixelOf(port, number)}, h.Bytes))
	}
}

func (r *rig) end(ports ...int) {
	for _, port := range ports {
		r.publishers[port].Send(new(header).appendTo(nil), nil)
	}
}

func (r *rig) until(condition func(Status) bool) {
	r.t.Helper()
	for start := time.Now(); !condition(r.Status()); time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			r.t.Fatalf("still %+v", r.Status().Counts)
		}
	}
}

// take drains the next acquisition, and checks that each port's pixels are right or absent.
func (r *rig) take() (numbers, incomplete []uint64, s Summary) {
	return r.drain(<-r.Acquisitions())
}

func (r *rig) drain(a *Acquisition) (numbers, incomplete []uint64, s Summary) {
	a.Tap = func(b frame.Batch) {
		for i, m := range b.Meta {
			want := make([]byte, 0, a.info.FrameBytes())
			for port := range r.publishers {
				want = append(want, bytes.Repeat([]byte{pixelOf(port, m.Number)}, r.geometry.Bytes)...)
			}
			for _, span := range m.Lost {
				copy(want[span.Start:], bytes.Repeat([]byte{0xFF}, span.End-span.Start))
			}
			if !bytes.Equal(b.Frame(i), want) {
				r.t.Errorf("frame %d has the wrong pixels", m.Number)
			}
			numbers = append(numbers, m.Number)
			if len(m.Lost) > 0 {
				incomplete = append(incomplete, m.Number)
			}
		}
	}
	if err := a.Drain(r.t.Context(), nil); err != nil {
		r.t.Error(err)
	}
	_ = a.Close()
	return numbers, incomplete, a.Summary()
}

func span(first, end uint64) (numbers []uint64) {
	for ; first < end; first++ {
		numbers = append(numbers, first)
	}
	return numbers
}
