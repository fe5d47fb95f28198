package resolve

import (
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
)

// Selection says which photons count.
type Selection struct {
	Windows [][2]float32 // of energy, each with an image of its own
	Lone    bool
}

// Holding returns a bit for each window that takes a record's photons.
func (s *Selection) Holding(r *Record) (windows uint32) {
	if s.Lone && !r.Lone() {
		return 0
	}
	for i := range s.Windows {
		windows |= uint32(oneIf(r.Energy >= s.Windows[i][0])&oneIf(r.Energy < s.Windows[i][1])) << (i & 31)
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
	recent []uint8      // counts that are still to be added, which are small enough for the cache
	bins   []int        // with their photons in the low byte
	fetch  func() error // takes the sums from a GPU that has them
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
	// The bins are listed first, so that the processor can wait for many of them at once.
	bins, listed := slices.Grow(c.bins[:0], len(records)*len(c.Windows))[:len(records)*len(c.Windows)], 0
	var photons, overlapped, unchosen, unchosenShared, nearby, farOff, offLine int
	for i := range records {
		r := &records[i]
		copies, shared, windows := int(r.Copies), oneIf(!r.Lone()), c.Holding(r)
		photons, overlapped, nearby, farOff, offLine = photons+copies, overlapped+shared*copies, nearby+int(r.Close), farOff+int(r.Far), offLine+oneIf(r.Class == OffLine)
		if copies > 1 {
			t.Heaped += int64(copies)
		}
		left := oneIf(windows == 0) * copies
		unchosen, unchosenShared = unchosen+left, unchosenShared+left*shared
		bin := Fine(r.Y)*c.Zoom>>16*width + Fine(r.X)*c.Zoom>>16
		for w := range c.Windows {
			bins[listed] = (bin+w*plane)<<8 | copies
			listed += int(windows >> (w & 31) & 1)
		}
	}
	notLone := oneIf(c.Lone) * unchosenShared
	t.Photons, t.Overlapped, t.NotLone, t.OutsideEnergy = t.Photons+int64(photons), t.Overlapped+int64(overlapped), t.NotLone+int64(notLone), t.OutsideEnergy+int64(unchosen-notLone)
	t.Close, t.Far, t.OffLine = t.Close+int64(nearby), t.Far+int64(farOff), t.OffLine+int64(offLine)
	if c.recent == nil {
		c.recent = hostmem.Large[uint8](len(c.Counts))
	}
	recent := c.recent
	for _, bin := range bins[:listed*min(c.Zoom, 1)] {
		if recent[bin>>8] += uint8(bin); recent[bin>>8] < uint8(bin) {
			c.count(bin>>8, 1<<8)
		}
	}
	c.bins = bins
}

func (c *Canvas) count(bin int, photons uint32) {
	if c.Counts[bin] += photons; c.Counts[bin] < photons {
		c.totals.Overflows++
	}
}

func (c *Canvas) settle() {
	for bin, photons := range c.recent {
		if photons != 0 { // and so an empty page stays untouched
			c.count(bin, uint32(photons))
			c.recent[bin] = 0
		}
	}
}

// Look calls a function with all that was added so far in the Counts, which stand still until it returns.
func (c *Canvas) Look(at func(Totals)) (err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.settle(); c.fetch != nil {
		err = c.fetch()
	}
	at(c.totals)
	return err
}

// MissingNeighbours estimates the photons that were taken for one with another. Photons that came at random
// have as many close neighbours for each pixel² as far ones, and those that were not split lack them.
func (t Totals) MissingNeighbours() float64 {
	const closeArea, farArea = 9.0, 16
	return max(float64(float64(t.Far)*(closeArea/farArea))-float64(t.Close), 0)
}
