// Package bench measures Sluice on the standard synthetic run, beside the
// ceilings of the machine that it runs on.
package bench

import (
	"cmp"
	"context"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/engine/busy"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/timeline"
)

// commit is set by the linker in builds that carry no version control data.
var commit string

// Machine says what was measured, and on what.
type Machine struct {
	Commit string     `json:"commit"`
	Go     string     `json:"go"`
	System string     `json:"system"`
	CPU    string     `json:"cpu"`
	Cores  int        `json:"cores"`
	GPU    *cuda.Card `json:"card,omitempty"` // in other commands, "gpu" is its name alone
	Driver string     `json:"driver,omitempty"`
	NoGPU  string     `json:"no_gpu,omitempty"` // why GPU is nil
	// Kernels are those that have run on the GPU.
	Kernels []cuda.Footprint `json:"kernels,omitempty"`
}

// ThisMachine describes the machine, starting its GPU if it has one.
func ThisMachine() Machine {
	m := Machine{Commit: cmp.Or(commit, builtFrom()), Go: runtime.Version(), System: runtime.GOOS + "/" + runtime.GOARCH,
		CPU: firstMatch("/proc/cpuinfo", `model name\s*: (.*)`), Cores: runtime.GOMAXPROCS(0)}
	device, err := cuda.Open()
	if err == nil {
		err = device.Do(func() (err error) { m.Kernels, err = device.Footprints(); return err })
	}
	if err != nil {
		m.NoGPU = err.Error()
	} else {
		m.GPU, m.Driver = &device.Card, firstMatch("/proc/driver/nvidia/version", `NVRM version:.*?\s(\d+\.\d+(?:\.\d+)?)\s`)
	}
	return m
}

func builtFrom() string {
	revision, modified := "unknown", ""
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				revision = setting.Value
			} else if setting.Key == "vcs.modified" && setting.Value == "true" {
				modified = "-dirty"
			}
		}
	}
	return revision + modified
}

func firstMatch(path, pattern string) string {
	text, _ := os.ReadFile(path)
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return "unknown"
}

// Options say what to measure.
type Options struct {
	Sizes   []int
	Bins    []int
	Outputs []string        // for Find: "image", or the extension of a file of clusters
	Shape   frame.Shape     // for Find, Sum and IO; by default the standard run's
	Compute compute.Options // Auto measures each device that there is
	Frames  int             // in each run; 0 suits the device
	Repeats int             // warm runs
	Dir     string          // where the files go
	Read    string          // for IO: a file of frames to read, in place of the standard run
	Started func(name string)
	// Measured, if set, gets each result of a suite as it comes.
	Measured func(Result)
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
	Groups  int            `json:"groups,omitempty"`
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
	o.Started(r.Case)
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

// suite is the cases of one benchmark.
type suite struct {
	Options
	*standard
	ctx     context.Context
	device  *cuda.Device // nil without a GPU
	gpu     links
	results []Result
}

// onStandard makes the standard run and measures with it, and with the GPU if there is one.
func (o Options) onStandard(ctx context.Context, measure func(*suite) error) ([]Result, error) {
	device, err := o.openGPU()
	if err != nil {
		return nil, err
	} else if device != nil {
		defer device.Close()
	}
	s := &suite{Options: o, ctx: ctx, device: device}
	s.standard, err = newStandard(ctx, o)
	defer s.close()
	if err != nil {
		return nil, err
	}
	err = measure(s)
	return s.results, err
}

// measureLinks comes just before the cases whose floors it gives, since the machine's load may change.
func (s *suite) measureLinks() (err error) {
	s.gpu, err = measureLinks(s.device, s.pixels, s.file.Info().FrameBytes(), s.Options)
	return err
}

// add measures a case and keeps its result. floor is the least time that a frame could take, or 0.
func (s *suite) add(r Result, floor float64, run func(*Result) (*timeline.Timeline, error)) (Result, error) {
	r, err := s.measure(r, run)
	r.FloorShare = floor / r.Warm
	if s.results = append(s.results, r); err == nil && s.Measured != nil {
		s.Measured(r)
	}
	return r, err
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
