// Package hist counts each pixel's values into bins, as a stage of the pipeline,
// in plain Go, AVX2 and CUDA.
package hist

import (
	"cmp"
	"math"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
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
	// Around gets each batch, and calls add to count it or to queue that. It can
	// thus keep a ReadOut from seeing half a batch.
	Around func(batch *pipeline.Slot, add offload.Part) error
}

// Stage is a histogram on one device. It serves any number of runs, one at a time.
type Stage interface {
	offload.Stage
	// ReadOut visits the counts in order, in pieces that visit must leave as they were.
	ReadOut(visit func(counts []uint32) error) (Outside, error)
	// Finish brings the State of Config.Followed up to date, after a run.
	Finish() error
}

// Start chooses the device for a source's frames, and prepares it. Defer Close.
func Start(src frame.Source, c Config, o compute.Options) (Stage, error) {
	info := src.Info()
	o.Batch = cmp.Or(o.Batch, min(max(1, batchBytes/info.FrameBytes()), 1024))
	return offload.Choose(o, offload.Work{Info: info, SIMD: 3, Plain: 8, Resident: pipeline.IsResident(src)},
		func(batch, threads int) (Stage, error) { return newCPU(info, c, batch, threads, o.Plain) },
		func(batch int) (Stage, error) { return newGPU(src, c, batch) })
}

// Outside counts the values of unmasked pixels that fell in no bin. It mirrors
// Outside in fill.cu.
type Outside struct{ Below, Above, Absent, Infinite int64 }

// Add counts a value that an axis from lo on has no bin for.
func (o *Outside) Add(value, lo float64, times int64) {
	switch {
	case math.IsNaN(value):
		o.Absent += times
	case math.IsInf(value, 0):
		o.Infinite += times
	case value < lo:
		o.Below += times
	default:
		o.Above += times
	}
}
