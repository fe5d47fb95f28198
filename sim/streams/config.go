package streams

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/sluice-xray/sluice/internal/base/words"
)

// Schedule is the rule by which the host hands batches to the GPU.
type Schedule string

// The schedules, from the slowest to the fastest, and the paced one.
const (
	Serial   Schedule = "serial"    // a batch is collected before the next starts
	Rounds   Schedule = "rounds"    // each stream takes a batch, and then all drain
	Free     Schedule = "free"      // no barrier within a chunk, which is collected before the next starts
	Overlap  Schedule = "overlap"   // the next chunk is submitted before one is collected
	ZeroCopy Schedule = "zero-copy" // Overlap, without allocating or copying results
	Paced    Schedule = "paced"     // frames come at a fixed rate, to a stream for each engine
)

// Config describes a run. Start from Default.
type Config struct {
	Schedule Schedule `json:"schedule"`
	Frames   int      `json:"frames"`
	Batch    int      `json:"batch"`    // frames that are copied and launched together
	Pageable bool     `json:"pageable"` // the input needs a staging copy
	Graphs   bool     `json:"graphs"`   // a batch's kernels are launched as one graph

	// Zero chooses the schedule's own value for these. A schedule that fixes
	// one, or has no use for it, overrides it; Result.Config says what ran.
	Streams int     `json:"streams"` // batches on the GPU at once: 4; for Paced, its buffers: 2
	Chunk   int     `json:"chunk"`   // batches that are collected together: 8
	Depth   int     `json:"depth"`   // the host's slots: two chunks; for Paced 4
	FPS     float64 `json:"fps"`     // for Paced: 60

	Costs

	Trace bool `json:"-"` // keep the timeline's intervals
}

// Costs describes the work and the machine. Times are in microseconds, for a
// batch unless noted. Rates are in GB/s, and a rate of 0 costs no time.
type Costs struct {
	FrameBytes  int `json:"frame_bytes"`
	ResultBytes int `json:"result_bytes"` // of a frame
	Modules     int `json:"modules"`      // multiplies the bytes, Generate and Kernel

	UploadRate      float64 `json:"upload_gbs"`
	UploadLatency   float64 `json:"upload_latency_us"`
	DownloadRate    float64 `json:"download_gbs"`
	DownloadLatency float64 `json:"download_latency_us"`
	// Duplex limits the sum of both rates while both copy. UploadShare is the
	// upload's fraction of it, or 0 to share in proportion to the rates.
	Duplex        float64 `json:"duplex_gbs"`
	UploadShare   float64 `json:"upload_share"`
	OneCopyEngine bool    `json:"one_copy_engine"`

	Kernel            float64 `json:"kernel_us"` // for a frame
	KernelLatency     float64 `json:"kernel_latency_us"`
	GraphLatency      float64 `json:"graph_latency_us"` // replaces KernelLatency with Graphs
	ConcurrentKernels int     `json:"concurrent_kernels"`

	Generate    float64 `json:"generate_us"` // for a frame
	StagingRate float64 `json:"staging_gbs"`
	CopyCall    float64 `json:"copy_call_us"`    // the host queues an upload or a download
	Launch      float64 `json:"launch_us"`       // the host queues the kernels
	GraphLaunch float64 `json:"graph_launch_us"` // replaces Launch with Graphs
	Wake        float64 `json:"wake_us"`         // a thread that waited for the GPU runs again
	HandOver    float64 `json:"hand_over_us"`    // a thread that waited for another runs again
	Retire      float64 `json:"retire_us"`       // the host's bookkeeping after a download
	Barrier     float64 `json:"barrier_us"`      // for each round or chunk
	Allocate    float64 `json:"allocate_us"`     // memory for the results
	CollectRate float64 `json:"collect_gbs"`     // copying the results there
	// BusyCollectRate replaces CollectRate while the GPU copies too, unless it is 0.
	BusyCollectRate float64 `json:"busy_collect_gbs"`
	// SizedDownloads makes the host wait for the kernels before it queues a
	// download, as it must to copy exactly the bytes that they made.
	SizedDownloads bool `json:"sized_downloads"`
	// OneHostThread makes reading, submitting and collecting take turns.
	OneHostThread bool `json:"one_host_thread"`
}

// Default returns an example: frames of 400×400 pixels and their 3×3 clusters
// on PCIe 4, with no overheads. For Paced it is 15 s of 8-bit HD video.
func Default(schedule Schedule) Config {
	c := Config{Schedule: schedule, Frames: 1024, Batch: 1, Costs: Costs{
		FrameBytes: 320_000, ResultBytes: 93_000, Modules: 1, UploadRate: 25, DownloadRate: 25,
		Kernel: 10, ConcurrentKernels: 1, StagingRate: 10, CollectRate: 10,
	}}
	if schedule == Paced {
		c.Frames, c.FrameBytes, c.ResultBytes = 900, 1920*1080, 1920*1080
	}
	return c
}

const (
	maxBatches    = 10_000_000
	maxConcurrent = 128
	maxValue      = 1e12
)

// Check returns an error that names a setting which cannot be simulated.
func (c Config) Check() error {
	if !slices.Contains([]Schedule{Serial, Rounds, Free, Overlap, ZeroCopy, Paced}, c.Schedule) {
		return fmt.Errorf("there is no schedule %q; choose serial, rounds, free, overlap, zero-copy or paced", c.Schedule)
	}
	for _, field := range reflect.VisibleFields(reflect.TypeOf(c)) {
		value := reflect.ValueOf(c).FieldByIndex(field.Index)
		if !value.CanInt() && !value.CanFloat() {
			continue
		}
		if x := value.Convert(reflect.TypeFor[float64]()).Float(); !(x >= 0 && x <= maxValue) {
			return fmt.Errorf("%s is %v, and must be from 0 to 10^12", field.Tag.Get("json"), value)
		}
	}
	if min(c.Frames, c.Batch, c.Modules, c.ConcurrentKernels) < 1 {
		return fmt.Errorf("frames, batch, modules and concurrent_kernels must be at least 1, and are %d, %d, %d and %d", c.Frames, c.Batch, c.Modules, c.ConcurrentKernels)
	}
	c = c.filled()
	switch {
	case c.batches() > maxBatches:
		return fmt.Errorf("%d batches are past the limit of 10,000,000; give fewer frames or a larger batch", c.batches())
	case c.ConcurrentKernels > maxConcurrent:
		return fmt.Errorf("concurrent_kernels is %d, past the limit of %d", c.ConcurrentKernels, maxConcurrent)
	case c.UploadShare >= 1:
		return fmt.Errorf("upload_share is %v, and must be a fraction below 1", c.UploadShare)
	case c.Depth < c.Chunk:
		return fmt.Errorf("a depth of %s cannot hold a chunk of %d batches", words.Count(c.Depth, "slot"), c.Chunk)
	case c.Duplex > 0 && min(c.UploadRate, c.DownloadRate) == 0:
		return fmt.Errorf("duplex_gbs of %v needs upload_gbs and download_gbs too", c.Duplex)
	}
	return nil
}

func (c Config) batches() int { return (c.Frames + c.Batch - 1) / c.Batch }

// filled applies the schedule's own values.
func (c Config) filled() Config {
	c.Batch = min(c.Batch, c.Frames)
	if c.Schedule == Paced {
		c.Streams, c.Chunk, c.Depth, c.FPS = cmp.Or(c.Streams, 2), 1, cmp.Or(c.Depth, 4), cmp.Or(c.FPS, 60)
		return c
	}
	c.Streams, c.FPS = cmp.Or(c.Streams, 4), 0
	switch c.Schedule {
	case Serial:
		c.Streams, c.Chunk, c.Depth = 1, 1, 1
	case Rounds:
		c.Chunk, c.Depth = c.Streams, c.Streams
	case Free:
		c.Chunk = cmp.Or(c.Chunk, 8)
		c.Depth = c.Chunk
	default:
		c.Chunk = cmp.Or(c.Chunk, min(8, cmp.Or(c.Depth, 8)))
		c.Depth = cmp.Or(c.Depth, 2*c.Chunk)
	}
	return c
}
