// Package streams simulates frames on their way through a GPU: reading, upload,
// kernels, download and collection, under six schedules.
//
// Each engine serves one batch at a time, in order. A copy costs a latency and
// its bytes over a rate, which drops while it shares the link with another.
//
// Times are in microseconds and rates in GB/s. A Result depends on nothing but
// its Config, and any number of simulations may run at once.
package streams

import (
	"context"
	"math"
	"time"

	"github.com/sluice-xray/sluice/internal/sim/event"
	"github.com/sluice-xray/sluice/timeline"
)

// Result is a simulated run. Times are in microseconds.
type Result struct {
	Config                  // with the values that the schedule chose
	Total           float64 `json:"total_us"`
	Wall            float64 `json:"wall_us"`    // for a frame
	Formula         float64 `json:"formula_us"` // the closed form of Wall
	FramesPerSecond float64 `json:"frames_per_second"`
	Floor           float64 `json:"floor_us"`    // the busy time of the slowest engine, for a frame
	Bottleneck      string  `json:"bottleneck"`  // that engine, or "pace" if frames come too slowly to keep it busy
	FloorShare      float64 `json:"floor_share"` // what is missing to 1 is lost to the schedule, or to the pace

	// For Paced: the frames whose slot was occupied when they were due, and the
	// longest time from then until a result was on the host.
	Dropped      int     `json:"dropped_frames"`
	WorstLatency float64 `json:"max_latency_us"`

	Timeline *timeline.Timeline `json:"-"`
}

// Run simulates c.
func Run(ctx context.Context, c Config) (*Result, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	m := &model{Result: Result{Config: c.filled()}, sim: event.New(c.Trace)}
	m.start(m.stages())
	if err := m.sim.Run(ctx); err != nil {
		return nil, err
	}
	r, frames := m.Result, float64(c.Frames)
	r.Timeline = m.sim.Timeline
	// The last event may be an end that was voided.
	r.Timeline.Frames, r.Timeline.Wall = c.Frames, time.Duration(math.Ceil(m.last.Nanoseconds()))
	x := r.Timeline.Explain()
	r.Total, r.Floor, r.Bottleneck, r.FloorShare = m.last.Microseconds(), x.Floor, x.Bottleneck, x.FloorShare
	closed, paceBinds := r.formula()
	if paceBinds {
		r.Bottleneck = "pace"
	}
	r.Wall, r.Formula = r.Total/frames, closed/frames
	if r.Wall > 0 {
		r.FramesPerSecond = 1e6 / r.Wall
	}
	return &r, nil
}

type model struct {
	Result
	sim    *event.Sim
	copies []*stage // which can slow each other
	last   event.Time
}

func (m *model) framesIn(batch int) int { return min(m.Batch, m.Frames-batch*m.Batch) }

func (m *model) retimeCopies() {
	for _, s := range m.copies {
		if s.moving != nil {
			s.moving.retime()
		}
	}
}

// stages returns the steps and what each waits for. Engines have the names that
// they have in a real run.
func (m *model) stages() (all []*stage) {
	add := func(name, engine string, cost cost, resume float64, after ...*stage) *stage {
		s := &stage{name: name, engine: engine, cost: cost, resume: resume}
		for _, other := range after {
			s.after(other, 0)
		}
		all = append(all, s)
		return s
	}
	w := m.work()
	read := add("reading", "read", w.read, m.HandOver)
	uploadCall := add("upload call", "submit", w.copyCall, 0, add("hand-over", "hand-over", cost{}, m.HandOver, read))
	upload := add("upload", "upload", w.upload, 0, uploadCall)
	launch := add("launch", "submit", w.launch, 0, uploadCall)
	kernel := add("kernel", "kernel", w.kernel, 0, upload, launch)
	downloadCall := add("download call", "submit", w.copyCall, 0, launch)
	download := add("download", "download", w.download, 0, kernel, downloadCall)
	retire := add("retiring", "retire", w.retire, m.Wake, download)
	uploadCall.after(launch, 1)
	if m.SizedDownloads {
		downloadCall.engine, downloadCall.resume = "fetch", m.Wake
		downloadCall.after(kernel, 0)
	}
	upload.rivals, download.rivals, m.copies = []*stage{download}, []*stage{upload}, []*stage{upload, download}

	if m.Schedule == Paced {
		release := add("release", "release", cost{}, m.Wake, upload)
		read.after(release, m.Depth)
		uploadCall.after(release, 1)
		upload.after(kernel, m.Streams)
		kernel.after(download, m.Streams)
		read.ready, release.ended = m.due, m.countDrop
		retire.ended = func(n int) { m.WorstLatency = max(m.WorstLatency, m.sim.Now().Microseconds()-m.due(n)) }
		return all
	}
	wholeChunks := func(batches int) int { return (max(0, batches) + m.Chunk - 1) / m.Chunk * m.Chunk }
	collect := add("collection", "write", w.collect, m.HandOver)
	collect.needs = []need{{retire, func(n int) int { return wholeChunks(n + 1) }}}
	read.needs = []need{{collect, func(n int) int { return wholeChunks(n + 1 - m.Depth) }}}
	upload.after(download, m.Streams)
	collect.rivals, m.copies = []*stage{upload, download}, append(m.copies, collect)
	collect.extra = func(n int) float64 {
		if n%m.Chunk == 0 {
			return m.Barrier
		}
		return 0
	}
	return all
}

// countDrop is called when a paced batch frees its slot.
func (m *model) countDrop(n int) {
	if next := n + m.Depth; next < m.batches() && m.sim.Now() > microseconds(m.due(next)) {
		m.Dropped += m.framesIn(next)
	}
}

func (m *model) start(stages []*stage) {
	for _, s := range stages {
		s.done = m.sim.NewCounter("batches past " + s.name)
		switch s.engine {
		case "upload", "download":
			if m.OneCopyEngine {
				s.engine = "copy"
			}
		case "read", "submit", "fetch", "retire", "write":
			if m.OneHostThread {
				s.engine = "host"
			}
		}
	}
	turns := map[string]*event.Semaphore{}
	for _, s := range stages {
		workers := 1
		if s.engine == "kernel" {
			workers = m.ConcurrentKernels
		}
		if turns[s.engine] == nil {
			turns[s.engine] = m.sim.NewSemaphore("the "+s.engine+" engine", workers)
		}
		for i := range workers {
			m.startWorker(s, turns[s.engine], i, workers)
		}
	}
}
