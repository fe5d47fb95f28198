// Package hist counts the values of each pixel, or of each region, into bins, as a
// stage of the pipeline, in plain Go, AVX2 and CUDA.
package hist

import (
	"cmp"
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
	"github.com/sluice-xray/sluice/region"
)

// batchBytes is larger than the pipeline's usual batch: a pixel's busy bins are
// fetched into the cache once for each batch.
const batchBytes = 40 << 20

// Config is what a Stage counts.
type Config struct {
	Axis
	Masked []bool
	// These are nil without a pedestal. Its mean is Base + Offset, as in the finder,
	// and a value within Gate of that moves it by Weight times the difference.
	Base, Offset, Gate []float32
	Weight             float32
	// Followed, if set, gives the values in their place. Base then serves only for packing.
	Followed *follow.Run
	// Regions, if set, have a spectrum of uint64 each, in place of each pixel's uint32. Pixels in none are Masked.
	Regions *region.Set
	// Groups is how many results are made at the start. More are added as they appear.
	Groups int
	// Around gets each batch, and calls add to count it or to queue that. It can
	// thus keep a ReadOut from seeing half a batch.
	Around func(batch *pipeline.Slot, add Adder) error
}

// Adder takes each frame's group, which may be group.None.
type Adder func(batch *pipeline.Slot, groups []int) error

// GroupBytes returns the size of one group's counts.
func (c *Config) GroupBytes() int {
	if c.Regions != nil {
		return 8 * len(c.Regions.Regions) * c.Bins
	}
	return 4 * len(c.Masked) * c.Bins
}

// Name is what messages call one group's counts.
func (c *Config) Name(sensor frame.Shape) string {
	if c.Regions != nil {
		return fmt.Sprintf("a histogram of %s by %s", words.CountOf(len(c.Regions.Regions), "region"), words.Count(c.Bins, "bin"))
	}
	return hostmem.NameHistogram(sensor.Rows, sensor.Cols, c.Bins)
}

func (c *Config) nameAll(sensor frame.Shape, groups int) string {
	if groups <= 1 {
		return c.Name(sensor)
	}
	return fmt.Sprintf("%s for each of %s", c.Name(sensor), words.CountOf(groups, "group"))
}

// places is how many counters a zone has: one for each bin, and then for each kind of value outside.
func (c *Config) places() int { return c.Bins + outsideKinds }

// Stage is a histogram on one device. It serves any number of runs, one at a time.
type Stage interface {
	offload.Stage
	// ReadOut visits the counts of these groups in order, in pieces that visit must leave as they were.
	ReadOut(groups []int, visit func(counts []byte) error) (Outside, error)
	// Finish brings the State of Config.Followed up to date, after a run.
	Finish() error
}

// BatchFrames returns how many such frames are best counted at a time.
func BatchFrames(info frame.Info) int { return min(max(1, batchBytes/info.FrameBytes()), 1024) }

// Start chooses the device for a source's frames, and prepares it. Defer Close.
func Start(src frame.Source, c Config, o compute.Options) (Stage, error) {
	info := src.Info()
	if c.Regions != nil && len(c.Regions.Members)*c.places() > math.MaxInt32 {
		return nil, fmt.Errorf("%s is too large: the regions cut the sensor into %s, whose counts need %s", c.Name(info.Shape),
			words.CountOf(len(c.Regions.Members), "part"), hostmem.Size(8*len(c.Regions.Members)*c.Bins))
	}
	o.Batch = cmp.Or(o.Batch, BatchFrames(info))
	return offload.Choose(o, offload.Work{Info: info, SIMD: 3, Plain: 8, Resident: pipeline.IsResident(src)},
		func(batch, threads int) (Stage, error) { return newCPU(info, c, batch, threads, o.Plain) },
		func(batch int) (Stage, error) { return newGPU(src, c, batch) })
}

// The kinds of values that fall in no bin. fill.cu repeats their order.
const (
	Below = iota
	Above
	Absent
	Infinite
	outsideKinds
)

// Outside counts the values of unmasked pixels that fell in no bin, by their kind, once for each of their regions.
type Outside [outsideKinds]int64

// KindOf returns that of a value for which an axis from lo on has no bin.
func KindOf(value, lo float64) int {
	switch {
	case math.IsNaN(value):
		return Absent
	case math.IsInf(value, 0):
		return Infinite
	case value < lo:
		return Below
	}
	return Above
}
