package resolve

import (
	"sync"

	"github.com/sluice-xray/sluice/frame"
)

// Selection says which photons count.
type Selection struct {
	Windows [][2]float32 // of energy, each with an image of its own
	Lone    bool
}

// Holding returns a bit for each window that takes a record's photons.
func (s *Selection) Holding(r *Record) (windows uint32) {
	for i, w := range s.Windows {
		windows |= uint32(oneIf(r.Energy >= w[0])&oneIf(r.Energy < w[1])) << (i & 31)
	}
	if s.Lone && !r.Lone() {
		return 0
	}
	return windows
}

// Totals mirrors Totals in resolve.cuh.
type Totals struct {
	Frames, CrowdedFrames int64
	// Photons are those on the sensor. The next four count among them.
	Photons, Overlapped, Heaped, OutsideEnergy, NotLone int64
	OffLine                                             int64 // lone, and in no line of the spectrum
	Close, Far                                          int64 // as in Record
	OffSensor, NoGain, Saturated, Unsettled             int64 // as in Counts
	Overflows                                           int64 // of bins
}

// isCrowded reports whether so much of a frame is unsettled that its photons are not to be trusted.
func (c Counts) isCrowded() bool { return c.Unsettled > 2+c.Records/20 }

// Canvas sums photons into images, and counts them. It is safe for concurrent use.
type Canvas struct {
	Selection
	Shape  frame.Shape
	Zoom   int      // 0 for no images
	Counts []uint32 // one image after another

	mutex  sync.Mutex
	totals Totals
	fetch  func() error // adds what a GPU has summed since the last call
}

// Fine returns a position in 65536ths of a pixel: the middle of its step.
func Fine(position int32) int { return int(position)<<(16-PositionBits) + 1<<(15-PositionBits) }

// Add takes a frame.
func (c *Canvas) Add(records []Record, counts Counts) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	t, width := &c.totals, c.Shape.Cols*c.Zoom
	plane := width * c.Shape.Rows * c.Zoom
	t.Frames, t.CrowdedFrames = t.Frames+1, t.CrowdedFrames+int64(oneIf(counts.isCrowded()))
	t.OffSensor, t.NoGain, t.Saturated = t.OffSensor+int64(counts.OffSensor), t.NoGain+int64(counts.NoGain), t.Saturated+int64(counts.Saturated)
	t.Unsettled += int64(counts.Unsettled)
	for i := range records {
		r := &records[i]
		copies, shared, windows := int64(r.Copies), int64(oneIf(!r.Lone())), c.Holding(r)
		t.Photons, t.Overlapped, t.Heaped = t.Photons+copies, t.Overlapped+shared*copies, t.Heaped+int64(oneIf(copies > 1))*copies
		t.Close, t.Far, t.OffLine = t.Close+int64(r.Close), t.Far+int64(r.Far), t.OffLine+int64(oneIf(r.Class == OffLine))
		if windows == 0 && c.Lone && shared == 1 {
			t.NotLone += copies
		} else if windows == 0 {
			t.OutsideEnergy += copies
		}
		for bin := Fine(r.Y)*c.Zoom>>16*width + Fine(r.X)*c.Zoom>>16; windows != 0 && c.Zoom > 0; windows, bin = windows>>1, bin+plane {
			c.count(bin, windows&1*uint32(copies))
		}
	}
}

func (c *Canvas) count(bin int, photons uint32) {
	if c.Counts[bin] += photons; c.Counts[bin] < photons {
		c.totals.Overflows++
	}
}

// Look calls a function with all that was added so far in the Counts, which stand still until it returns.
func (c *Canvas) Look(at func(Totals)) (err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.fetch != nil {
		err = c.fetch()
	}
	at(c.totals)
	return err
}

// MissingNeighbours estimates the photons that were taken for one with another. Photons that came at random
// have as many close neighbours for each pixel² as far ones, and those that were not split lack them.
func (t Totals) MissingNeighbours() float64 {
	const closeArea, farArea = closeReach * closeReach, Reach*Reach - closeReach*closeReach
	return max(float64(float64(t.Far)*(closeArea/farArea))-float64(t.Close), 0)
}
