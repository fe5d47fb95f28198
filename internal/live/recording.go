package live

import (
	"math"
	"slices"
	"time"

	"github.com/sluice-xray/sluice/frame"
)

// recordLatency is how long a frame may wait for others to be recorded with it.
const recordLatency = 10 * time.Millisecond

// recording is the second reader of an acquisition's frames, which does not wait for the stage.
// It is guarded by the receiver's mutex.
type recording struct {
	waiting []*entry
	wanted  int // how many frames Record is waiting for
	wake    chan struct{}
	open    bool // until EndRecording
}

// Record gives all frames to write, which reports whether it is still taking them, until the
// acquisition is over. With Options.Record, call it and then EndRecording for each acquisition,
// on another goroutine than the stage's.
func (a *Acquisition) Record(write func(frame.Batch) bool) {
	timer := time.NewTimer(math.MaxInt64)
	var entries []*entry
	var meta []frame.Meta
	for {
		var wait time.Duration
		if entries, wait = a.toRecord(entries[:0]); wait > 0 {
			timer.Reset(wait)
			select {
			case <-a.recording.wake:
			case <-timer.C:
			}
			continue
		} else if len(entries) == 0 {
			return
		}
		meta = slices.Grow(meta[:0], len(entries))[:len(entries)]
		for i, e := range entries {
			a.complete(e)
			e.describe(&meta[i])
		}
		start := time.Now()
		written := write(frame.Batch{Pixels: entries[0].stretch(len(entries)), Meta: meta})
		a.recorded(len(entries), written, time.Since(start))
	}
}

// toRecord appends the next batch, or says how long to wait at most before asking again.
func (a *Acquisition) toRecord(entries []*entry) ([]*entry, time.Duration) {
	a.receiver.mutex.Lock()
	defer a.receiver.mutex.Unlock()
	count, wanted, wait := a.nextBatch(a.recording.waiting, math.MaxInt, recordLatency)
	a.recording.wanted = wanted
	return append(entries, a.recording.waiting[:count]...), wait
}

func (a *Acquisition) recorded(frames int, written bool, busy time.Duration) {
	r := a.receiver
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, e := range a.recording.waiting[:frames] {
		e.unrecorded = false
		r.buffer.letGo(e)
	}
	a.recording.waiting, r.toRecord = slices.Delete(a.recording.waiting, 0, frames), r.toRecord-frames
	if r.busy[Record] += busy; written {
		a.counts.Recorded += int64(frames)
	} else {
		a.counts.Unrecorded += int64(frames)
	}
}

// EndRecording says how many of the frames that Record gave are in their file.
func (a *Acquisition) EndRecording(kept int64) {
	a.receiver.mutex.Lock()
	defer a.receiver.mutex.Unlock()
	a.counts.Recorded, a.counts.Unrecorded = kept, a.counts.Unrecorded+a.counts.Recorded-kept
	a.recording.open = false
	a.receiver.retire()
}

// givesWay says whether the stage must leave the cores and the disk to a recording that is
// behind. Its own frames wait meanwhile, and it takes a batch now and then to keep the page alive.
func (a *Acquisition) givesWay() bool {
	const behindShare, mostPause = 8, 250 * time.Millisecond
	r := a.receiver
	return !a.draining && r.toRecord > r.buffer.capacity(a.info.FrameBytes())/behindShare && r.now()-a.offered < mostPause
}

// makeRoom frees the buffer for a frame that is to be recorded. It takes the newest
// frames that are recorded already away from a stage that has not started on them.
func (r *Receiver) makeRoom(frameBytes int) {
	for _, a := range slices.Backward(r.open) {
		if r.buffer.hasRoom(frameBytes) {
			return
		}
		first := a.announced - a.released
		recorded, _ := slices.BinarySearchFunc(a.ready[first:], true, func(e *entry, _ bool) int { return map[bool]int{false: -1}[e.unrecorded] })
		from, end := first+recorded, first+recorded
		for ; from > first && !r.buffer.hasRoom(frameBytes); from-- {
			a.counts.Dropped++
			r.buffer.letGo(a.ready[from-1])
		}
		if from < end {
			r.Report(BufferFull, "%s: processing cannot keep up, so it leaves out frames from frame %d on; they are recorded", a.info.Name, a.ready[from].Number)
			a.ready = slices.Delete(a.ready, from, end)
		}
	}
}
