package live

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice-xray/sluice/frame"
)

// record returns the numbers that an acquisition's recording gets, once it has ended.
func (r *rig) record(a *Acquisition) <-chan []uint64 {
	done := make(chan []uint64, 1)
	go func() {
		var numbers []uint64
		a.Record(func(b frame.Batch) bool {
			for i, m := range b.Meta {
				if numbers = append(numbers, m.Number); b.Frame(i)[0] != pixelOf(0, m.Number) {
					r.t.Errorf("frame %d was overwritten before it was recorded", m.Number)
				}
			}
			return true
		})
		a.EndRecording(int64(len(numbers)))
		done <- numbers
	}()
	return done
}

func TestAStalledStageLosesFramesAndTheRecordingNone(t *testing.T) {
	const frames, held = 1000, 4 * blocks
	r := newRig(t, 1, small, Options{Buffer: held * small.Pixels(), Record: true})
	var waiting []*Acquisition
	for acquisition := range int64(2) {
		r.send(0, 0)
		a := <-r.Acquisitions()
		recorded := r.record(a)
		for first := uint64(1); first < frames; first += 111 {
			r.send(0, span(first, first+111)...)
			r.until(func(s Status) bool { return s.Recorded+s.Unrecorded == acquisition*frames+int64(first)+111 })
		}
		if r.end(0); !slices.Equal(<-recorded, span(0, frames)) {
			t.Errorf("acquisition %d: the recording lacks frames: %+v", acquisition, a.Summary().Counts)
		}
		waiting = append(waiting, a)
	}
	for _, a := range waiting {
		numbers, _, s := r.drain(a)
		if !slices.IsSorted(numbers) || len(numbers) == 0 || s.Counts != (Counts{Received: frames, Processed: int64(len(numbers)), Dropped: frames - int64(len(numbers)), Recorded: frames}) {
			t.Errorf("the stage got %d frames, and the counts are %+v", len(numbers), s.Counts)
		}
	}
	if s := r.Status(); s.Buffer != 0 || s.Acquiring || s.Faults[BufferFull] == 0 {
		t.Errorf("left with %v of the buffer, and the faults %v", s.Buffer, s.Faults)
	}
}

func TestTheStageGivesWayToARecordingThatIsBehind(t *testing.T) {
	r := newRig(t, 1, small, Options{Buffer: blocks * small.Pixels(), Record: true})
	r.send(0, span(0, blocks/2)...)
	r.end(0)
	a := <-r.Acquisitions()
	r.until(func(Status) bool { return r.locked(func() bool { return a.ended }) })
	a.offered = time.Hour // as if it had just had a batch
	if count, wait := a.offer(0, 1); count > 0 || wait == 0 {
		t.Error("the stage went on")
	}
	<-r.record(a)
	if count, _ := a.offer(0, 1); count != 1 {
		t.Error("the stage still waits")
	}
}

func (r *rig) locked(condition func() bool) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return condition()
}

func TestAStalledRecordingCountsWhatItLoses(t *testing.T) {
	r := newRig(t, 1, small, Options{Buffer: blocks * small.Pixels(), Record: true})
	r.send(0, span(0, 100)...)
	r.end(0)
	r.until(func(s Status) bool { return s.Unrecorded == 100-blocks })
	a := <-r.Acquisitions()
	if recorded := <-r.record(a); !slices.Equal(recorded, span(0, blocks)) {
		t.Errorf("recorded %v", recorded)
	}
	if _, _, s := r.drain(a); s.Counts != (Counts{Received: 100, Processed: blocks, Dropped: 100 - blocks, Recorded: blocks, Unrecorded: 100 - blocks}) {
		t.Errorf("got %+v", s.Counts)
	}
}

func TestAPauseEndsAnAcquisitionOnlyIfNothingMoreIsDue(t *testing.T) {
	for name, c := range map[string]struct {
		timeout    time.Duration
		progress   int
		disconnect bool
		ends       bool
	}{
		"between triggers":  {progress: 40},
		"with a timeout":    {progress: 40, timeout: time.Minute, ends: true},
		"at full progress":  {progress: 100, ends: true},
		"with no publisher": {progress: 40, disconnect: true, ends: true},
	} {
		r := startRig(t, 1, small, Options{Timeout: c.timeout})
		h := header{Geometry: r.geometry, data: true, complete: true, progress: c.progress}
		r.publishers[0].Send(h.appendTo(nil), make([]byte, h.Bytes))
		a := <-r.Acquisitions()
		if a.HasMore(); c.disconnect {
			_ = r.publishers[0].Close()
			r.until(func(s Status) bool { return !s.Ports[0].Connected })
		}
		r.mutex.Lock()
		a.heard -= time.Hour
		if a.checkTimeouts(); a.ended != c.ends {
			t.Errorf("%s: after an hour's silence, ended is %v", name, a.ended)
		}
		r.mutex.Unlock()
	}
}
