package live

import (
	"maps"
	"math"
	"time"
)

// Counts says what became of the frames. Each that was received is processed,
// dropped or skipped, or is still on its way.
type Counts struct {
	Received   int64 `json:"received_frames"`
	Processed  int64 `json:"frames"`
	Dropped    int64 `json:"dropped_frames"`    // here, for want of room or of a working stage
	Skipped    int64 `json:"skipped_frames"`    // passed over by one of the ports
	Missing    int64 `json:"missing_frames"`    // upstream: numbers that no port brought
	Incomplete int64 `json:"incomplete_frames"` // processed with absent pixels

	// With a recording, each that was not skipped is also one of these.
	Recorded   int64 `json:"recorded_frames"`
	Unrecorded int64 `json:"unrecorded_frames"` // for want of room in the buffer, or after a write had failed
}

func (c *Counts) add(other Counts) {
	c.Received += other.Received
	c.Processed += other.Processed
	c.Dropped += other.Dropped
	c.Skipped += other.Skipped
	c.Missing += other.Missing
	c.Incomplete += other.Incomplete
	c.Recorded += other.Recorded
	c.Unrecorded += other.Unrecorded
}

// The bounds of the bins of Latency rise by 4% each, from 0.1 ms to 105 s.
const (
	leastLatency  = 100 * time.Microsecond
	binsPerOctave = 16
	octaves       = 20
)

// Latency counts frames by the time from their first header to the end of their processing.
type Latency struct {
	Frames       int64
	Sum, Longest time.Duration
	bins         [octaves*binsPerOctave + 2]int64
}

func (l *Latency) add(d time.Duration) {
	bin := math.Ceil(binsPerOctave * math.Log2(float64(max(d, leastLatency))/float64(leastLatency)))
	l.bins[min(int(bin), len(l.bins)-1)]++
	l.Frames, l.Sum, l.Longest = l.Frames+1, l.Sum+d, max(l.Longest, d)
}

func boundOf(bin int) time.Duration {
	return time.Duration(float64(leastLatency) * math.Exp2(float64(bin)/binsPerOctave))
}

// Since returns the frames that were added after an earlier copy was made.
func (l Latency) Since(earlier Latency) Latency {
	l.Frames, l.Sum = l.Frames-earlier.Frames, l.Sum-earlier.Sum
	for i, frames := range earlier.bins {
		l.bins[i] -= frames
	}
	return l
}

// Octaves visits rising bounds, each with the frames that took no longer.
func (l Latency) Octaves(visit func(bound time.Duration, frames int64)) {
	var frames int64
	for bin, count := range l.bins {
		frames += count
		if bin%binsPerOctave == 0 {
			visit(boundOf(bin), frames)
		}
	}
}

// quantile rounds up to the bound of a bin.
func (l Latency) quantile(share float64) time.Duration {
	var frames int64
	for bin, count := range l.bins[:len(l.bins)-1] {
		frames += count
		if frames > 0 && float64(frames) >= share*float64(l.Frames) {
			return min(boundOf(bin), l.Longest)
		}
	}
	return l.Longest * time.Duration(min(l.Frames, 1))
}

// Quantiles is Latency in short.
type Quantiles struct {
	Median  float64 `json:"median_ms"`
	P99     float64 `json:"p99_ms"`
	Longest float64 `json:"max_ms"`
}

// Quantiles returns zeros if there are no frames.
func (l Latency) Quantiles() Quantiles {
	at := func(share float64) float64 { return float64(l.quantile(share).Microseconds()) / 1000 }
	return Quantiles{at(0.5), at(0.99), at(1)}
}

// The engines beside those of the pipeline.
const (
	Receive = "receive" // reads payloads; its time is the mean over the ports
	Record  = "record"
)

// Status is a Receiver's state, and its totals since it began.
type Status struct {
	Counts
	Latency      Latency
	Acquisitions int
	Acquiring    bool
	Buffer       float64 // the share in use
	Ports        []PortStatus
	Busy         map[string]time.Duration // for each engine
	Faults       map[Fault]int64
	Notices      []Notice // the last ones
}

// PortStatus describes the connection to a port.
type PortStatus struct {
	Address   string `json:"address"`
	Connected bool   `json:"connected"`
	Payloads  int64  `json:"payloads"`
}

// Status may be called at any time.
func (r *Receiver) Status() Status {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	s := Status{Counts: r.retired, Latency: r.latency, Acquisitions: r.begun, Acquiring: len(r.open) > 0, Buffer: r.buffer.share(), Busy: maps.Clone(r.busy)}
	for _, a := range r.open {
		s.add(a.counts)
	}
	for _, p := range r.ports {
		s.Ports = append(s.Ports, p.PortStatus)
		s.Busy[Receive] += p.busy / time.Duration(len(r.ports))
	}
	s.Faults, s.Notices = r.faults.snapshot()
	return s
}
