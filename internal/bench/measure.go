package bench

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/engine/busy"
	"github.com/sluice-xray/sluice/timeline"
)

// Options say what to measure.
type Options struct {
	Sizes   []int
	Bins    []int
	Outputs []string        // for Find: "image", or the extension of a file of clusters
	Shape   frame.Shape     // for Find and IO; by default the standard run's
	Compute compute.Options // Auto measures each device that there is
	Frames  int             // in each run; 0 suits the device
	Repeats int             // warm runs
	Dir     string          // where the files go
	Read    string          // for IO: a file of frames to read, in place of the standard run
	Started func(name string)
}

// Result is one measured case. Times are in microseconds per frame.
type Result struct {
	Case    string         `json:"case"`
	Device  compute.Device `json:"device,omitempty"`
	Backend string         `json:"backend,omitempty"`
	Size    int            `json:"size,omitempty"`
	Bins    int            `json:"bins,omitempty"`
	Batch   int            `json:"batch,omitempty"`
	Threads int            `json:"threads,omitempty"`
	Frames  int            `json:"frames"`

	Cold            float64 `json:"cold_us"` // the first run
	Warm            float64 `json:"warm_us"` // the median of the others
	FramesPerSecond float64 `json:"frames_per_second"`
	ColdPageFaults  int64   `json:"cold_page_faults"` // of the whole process, in the timed region
	WarmPageFaults  int64   `json:"warm_page_faults"`
	// FloorShare is the rate over that of the slowest engine, measured alone in the same run.
	FloorShare       float64         `json:"floor_share,omitempty"`
	Floor            string          `json:"floor_case,omitempty"`
	ClustersPerFrame float64         `json:"clusters_per_frame,omitempty"`
	BytesPerFrame    float64         `json:"bytes_per_frame,omitempty"`
	Engines          []timeline.Load `json:"engines,omitempty"` // of the median run
}

// measure runs a case once cold and then warm, and completes its result.
func (o Options) measure(r Result, run func(*Result) (*timeline.Timeline, error)) (Result, error) {
	if o.Started != nil {
		o.Started(r.Case)
	}
	var lines []*timeline.Timeline
	for range 1 + o.Repeats {
		line, err := run(&r)
		if err != nil {
			return r, err
		}
		lines = append(lines, line)
	}
	median := medianRun(lines[1:])
	r.Frames, r.Cold, r.Warm, r.Engines = median.Frames, lines[0].Explain().Wall, median.Explain().Wall, median.Explain().Engines
	r.ColdPageFaults, r.WarmPageFaults = busy.Of(lines[0]).PageFaults, busy.Of(median).PageFaults
	r.FramesPerSecond = float64(median.Frames) / median.Wall.Seconds()
	return r, nil
}

func medianRun(lines []*timeline.Timeline) *timeline.Timeline {
	slices.SortFunc(lines, func(a, b *timeline.Timeline) int { return cmp.Compare(a.Wall, b.Wall) })
	return lines[len(lines)/2]
}

// timed measures work that does not go through the pipeline.
func timed(frames int, work func() error) (*timeline.Timeline, error) {
	faults, start := hostmem.PageFaults(), time.Now()
	err := work()
	line := &timeline.Timeline{Frames: frames, Wall: time.Since(start)}
	busy.Of(line).PageFaults = hostmem.PageFaults() - faults
	return line, err
}
