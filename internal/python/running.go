package python

import (
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/timeline"
)

// running holds the arguments of every operation that processes frames.
type running struct {
	Device         compute.Device
	Threads, Batch int
}

// over starts an activity, and returns its options. It refuses frames or
// batches whose buffers Go could fail to allocate, which would end the process.
func (r running) over(c *call, activity string, info frame.Info) (compute.Options, error) {
	// Generous bounds on a stage's state, and on its ring with the results.
	const stateBytes, ringBytes = 128, 32
	o := compute.Options{Device: r.Device, Threads: r.Threads, Batch: r.Batch, Progress: c.count(activity, info.Frames)}
	if err := o.Check(); err != nil {
		return o, err
	}
	if bytes := info.Shape.Pixels() * (stateBytes + ringBytes*min(r.Batch, info.Frames)); bytes > 4*checkedBytes {
		return o, hostmem.Check("processing "+info.Name, bytes)
	}
	return o, nil
}

// ran is the part of a summary that says what did the work, and how fast.
type ran struct {
	compute.Backend
	Seconds         float64              `json:"seconds"`
	FramesPerSecond float64              `json:"frames_per_second"`
	Explain         timeline.Explanation `json:"explain"`
}

func ranOn(backend compute.Backend, line *timeline.Timeline) ran {
	return ran{backend, line.Wall.Seconds(), float64(line.Frames) / max(line.Wall.Seconds(), 1e-9), line.Explain()}
}

// pieceBytes is how much is worth a goroutine's while.
const pieceBytes = 512 << 10
