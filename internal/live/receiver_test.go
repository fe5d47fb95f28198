package live

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/sls"
	"github.com/sluice-xray/sluice/internal/testenv"
)

var small = frame.Shape{Rows: 4, Cols: 16}

func TestExactPortsAreJoinedByNumberWhateverTheirPaceAndGaps(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		ports := 1 + random.IntN(4)
		// Blocks of a few frames, and room for all of them, but not for all to wait for a port.
		r := newRig(t, ports, small, Options{Buffer: blocks * (3*ports*small.Pixels() + 5), Latency: time.Millisecond})
		const frames, acquisitions = 80, 2
		var brought [acquisitions][frames]int
		var senders sync.WaitGroup
		for port := range ports {
			var lists [acquisitions][]uint64
			for i := range lists {
				lists[i] = slices.DeleteFunc(span(0, frames), func(number uint64) bool { return number%(frames-1) > 0 && (number == 9 || random.IntN(10) == 0) })
				for _, number := range lists[i] {
					brought[i][number]++
				}
			}
			senders.Go(func() {
				for _, numbers := range lists {
					r.send(port, numbers...)
					r.end(port, port)
				}
			})
		}
		for i := range acquisitions {
			var want Counts
			var whole []uint64
			for number, count := range brought[i] {
				switch count {
				case 0:
					want.Missing++
				case ports:
					want.Processed, whole = want.Processed+1, append(whole, uint64(number))
				default:
					want.Skipped++
				}
			}
			want.Received = want.Processed + want.Skipped
			if numbers, _, s := r.take(); !slices.Equal(numbers, whole) || s.Counts != want {
				t.Fatalf("seed %d, acquisition %d: got %+v, want %+v", seed, i, s.Counts, want)
			}
		}
		senders.Wait()
		if s := r.Status(); s.Buffer != 0 || s.Acquiring || len(s.Notices) > 0 {
			t.Errorf("seed %d: left with %v of the buffer, and %v", seed, s.Buffer, s.Notices)
		}
	}
}

func TestFullBufferDropsAndCountsApartFromGaps(t *testing.T) {
	r := newRig(t, 2, small, Options{Buffer: blocks * 2 * small.Pixels()})
	for _, number := range slices.Concat(span(0, 100), span(110, 200)) {
		r.send(0, number)
		r.send(1, number)
	}
	r.end(0, 1)
	r.until(func(s Status) bool { return s.Dropped == 190-blocks })
	numbers, _, s := r.take()
	if want := (Counts{Received: 190, Processed: blocks, Dropped: 190 - blocks, Missing: 10}); s.Counts != want || !slices.Equal(numbers, span(0, blocks)) {
		t.Errorf("got %+v, want %+v", s.Counts, want)
	}
	r.send(0, 5)
	r.send(1, 5)
	r.end(0, 1)
	if numbers, _, _ := r.take(); len(numbers) != 1 || r.Status().Faults[BufferFull] != 1 {
		t.Errorf("afterwards got %v, and faults %v", numbers, r.Status().Faults)
	}
}

func TestLostPortIsAbsentUntilItIsBack(t *testing.T) {
	t.Parallel()
	// Port 0 goes on until its frames fill their share of the buffer, so port 1 gets only the shortTimeout.
	r := newRig(t, 2, small, Options{Buffer: blocks * 2 * small.Pixels()})
	r.send(1, 0, 1)
	r.send(0, span(0, 40)...)
	go func() {
		r.until(func(s Status) bool { return s.Processed == 40 })
		r.send(1, 39, 40)
		r.until(func(s Status) bool { return s.Received == 41 })
		r.send(0, 40)
		r.end(0, 1)
	}()
	numbers, incomplete, _ := r.take()
	if !slices.Equal(numbers, span(0, 41)) || !slices.Equal(incomplete, span(2, 40)) || r.Status().Faults[LostPort] != 2 {
		t.Errorf("got %v, of which %v are incomplete; faults %v", numbers, incomplete, r.Status().Faults)
	}
}

func TestPortThatIsGoneDoesNotHoldUpTheEnd(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2, small, Options{})
	r.send(1, 0)
	_ = r.publishers[1].Close()
	r.send(0, 0, 1, 2)
	r.end(0)
	if numbers, incomplete, _ := r.take(); len(numbers) != 3 || !slices.Equal(incomplete, span(1, 3)) {
		t.Errorf("got %v, of which %v are incomplete", numbers, incomplete)
	}
}

func TestTwoStreamsCannotShareAPlace(t *testing.T) {
	r := newRig(t, 2, small, Options{})
	r.send(0, 0)
	r.until(func(s Status) bool { return s.Received == 1 })
	r.publishers[0], r.publishers[1] = r.publishers[1], r.publishers[0]
	r.send(0, 0)
	r.until(func(s Status) bool { return s.Faults[Misplaced] == 1 })
	r.end(1)
	if _, incomplete, _ := r.take(); len(incomplete) != 1 {
		t.Errorf("the incomplete frames are %v", incomplete)
	}
}

func TestStoppingEndsTheAcquisitionAfterItsFrames(t *testing.T) {
	r := newRig(t, 2, small, Options{Latency: time.Hour})
	r.send(0, 0, 1, 2)
	r.send(1, 0, 1)
	r.until(func(s Status) bool { return s.Ports[0].Payloads+s.Ports[1].Payloads == 5 })
	r.stop()
	if _, _, s := r.take(); s.Counts != (Counts{Received: 3, Processed: 2, Skipped: 1}) {
		t.Errorf("got %+v", s.Counts)
	}
}

func TestFramesTooLargeForTheBufferAreRefused(t *testing.T) {
	r := newRig(t, 1, small, Options{Buffer: blocks*small.Pixels() - 1})
	r.send(0, 0)
	r.until(func(s Status) bool { return s.Faults[Oversized] == 1 })
	if s := r.Status(); s.Acquisitions != 0 {
		t.Errorf("%d acquisitions began", s.Acquisitions)
	}
}

func TestNothingIsAllocatedForAFrame(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector allocates")
	}
	const frames = 20_000
	shape := frame.Shape{Rows: 64, Cols: 64}
	r := newRig(t, 1, small, Options{Buffer: 4 << 20})
	src, _ := frame.FromMemory(shape, make([]uint16, frames*shape.Pixels()))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	go func() { _ = (&Replay{Ports: r.publishers}).Send(t.Context(), src) }()
	a := <-r.Acquisitions()
	err := a.Drain(t.Context(), nil)
	runtime.ReadMemStats(&after)
	// The buffer's 512 entries are made once.
	if made := after.Mallocs - before.Mallocs; err != nil || a.Summary().Received != frames || made > frames/8 {
		t.Errorf("%d allocations for %d frames; error %v", made, a.Summary().Received, err)
	}
}

func TestQuantilesAreWithinABin(t *testing.T) {
	var l Latency
	for ms := range 1000 {
		l.add(time.Duration(ms+1) * time.Millisecond)
	}
	if q := l.Quantiles(); q.Median < 500 || q.Median > 525 || q.P99 < 990 || q.Longest != 1000 || l.Since(l).Quantiles() != (Quantiles{}) {
		t.Errorf("got %+v", q)
	}
}

func TestPortThatResumesAfterAGapClearsTheFramesThatWaitForIt(t *testing.T) {
	r := newRig(t, 2, small, Options{Buffer: blocks * 2 * small.Pixels()})
	const crowd = blocks / 3
	r.send(1, 0)
	r.send(0, span(0, crowd+10)...)
	r.until(func(s Status) bool { return s.Received == crowd+1 })
	r.send(1, crowd+9)
	r.end(0, 1)
	numbers, incomplete, s := r.take()
	if !slices.Equal(numbers, []uint64{0, crowd + 9}) || len(incomplete) > 0 || s.Skipped != crowd+8 || r.Status().Faults[LostPort] > 0 {
		t.Errorf("got %v, of which %v are incomplete; %+v", numbers, incomplete, s.Counts)
	}
}

func TestSpareAddressIsNotWaitedFor(t *testing.T) {
	r := newRig(t, 2, small, Options{})
	r.geometry.Grid.Y, r.publishers = 1, r.publishers[:1]
	r.send(0, 0, 1)
	r.end(0)
	a := <-r.Acquisitions()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := a.Drain(ctx, nil); err != nil || len(a.Advice()) != 1 || r.Status().Faults[LostPort] > 0 {
		t.Errorf("got the advice %q, and the error %v", a.Advice(), err)
	}
}

func TestEndBeforeFullProgressIsTold(t *testing.T) {
	r := newRig(t, 1, small, Options{})
	for progress, want := range map[int]int{0: 0, 97: 1, 100: 0} {
		h := header{Geometry: r.geometry, data: true, complete: true, progress: progress}
		r.publishers[0].Send(h.appendTo(nil), make([]byte, h.Bytes))
		r.end(0)
		if _, _, s := r.take(); len(s.Warnings) != want {
			t.Errorf("at %d%% got %q", progress, s.Warnings)
		}
	}
}

func TestOnlyPacketsOfTheOldFirmwareLookOld(t *testing.T) {
	for _, c := range []struct {
		bytes, packets int
		old            bool
	}{{320000, 50, false}, {320000, 40, true}, {320000, 0, false}, {12288, 2, false}} {
		h := header{Geometry: sls.Geometry{Code: sls.Code(frame.Moench), Bytes: c.bytes}, version: 5, complete: true, packets: c.packets}
		if looksOld(&h) != c.old {
			t.Errorf("wrong for %+v", c)
		}
	}
}
