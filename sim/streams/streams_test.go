package streams_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-xray/sluice/internal/engine/busy"
	"github.com/sluice-xray/sluice/internal/testenv"
	_ "github.com/sluice-xray/sluice/internal/testenv/seeded"
	"github.com/sluice-xray/sluice/sim/streams"
	"github.com/sluice-xray/sluice/timeline"
)

func Example() {
	for _, schedule := range []streams.Schedule{streams.Serial, streams.ZeroCopy} {
		r, _ := streams.Run(context.Background(), streams.Default(schedule))
		fmt.Printf("%s: %.1f µs a frame, with a floor of %.1f (%s)\n", schedule, r.Wall, r.Floor, r.Bottleneck)
	}
	// Output:
	// serial: 35.8 µs a frame, with a floor of 12.8 (upload)
	// zero-copy: 12.8 µs a frame, with a floor of 12.8 (upload)
}

func run(t rapid.TB, c streams.Config) streams.Result {
	c.Trace = true
	r, err := streams.Run(context.Background(), c)
	if err != nil {
		t.Fatal(err)
	}
	return *r
}

// stages returns a run of 12, 22 and 12 µs a frame.
func stages(schedule streams.Schedule, frames int) streams.Config {
	return streams.Config{Schedule: schedule, Frames: frames, Batch: 1, Costs: streams.Costs{
		FrameBytes: 12_000, ResultBytes: 12_000, Modules: 1, UploadRate: 1, DownloadRate: 1, Kernel: 22, ConcurrentKernels: 1}}
}

func TestExactOnCasesWorkedByHand(t *testing.T) {
	type config = streams.Config
	chunks := func(c *config) { c.UploadRate, c.DownloadRate, c.Kernel, c.Allocate, c.Chunk = 0, 0, 2.6, 1.7, 1 }
	copies := func(c *config) { c.Kernel = 0 }
	for _, test := range []struct {
		name     string
		schedule streams.Schedule
		frames   int
		change   func(*config)
		want     float64
	}{
		{"serial", streams.Serial, 3, func(*config) {}, 3 * 46},
		{"rounds of four", streams.Rounds, 8, func(*config) {}, 2 * 112},
		{"with a barrier", streams.Rounds, 8, func(c *config) { c.Barrier = 5 }, 2 * 117},
		{"free", streams.Free, 100, func(c *config) { c.Chunk = 100 }, 24 + 22*100},
		{"one stream", streams.Free, 8, func(c *config) { c.Streams = 1 }, 8 * 46},
		{"chunks in turn", streams.Free, 4, chunks, 17.2},
		{"chunks overlapped", streams.Overlap, 4, chunks, 12.1},
		{"chunks not copied", streams.ZeroCopy, 4, chunks, 10.4},
		{"a ring of one chunk", streams.Overlap, 4, func(c *config) { chunks(c); c.Depth = 1 }, 17.2},
		{"staging", streams.Serial, 1, func(c *config) { c.Pageable, c.StagingRate = true, 2 }, 52},
		{"pinned", streams.Serial, 1, func(c *config) { c.StagingRate = 2 }, 46},
		{"launches outlast the upload", streams.Serial, 1, func(c *config) { c.Launch, c.GraphLaunch = 20, 3 }, 54},
		{"a graph", streams.Serial, 1, func(c *config) { c.Launch, c.GraphLaunch, c.Graphs = 20, 3, true }, 46},
		{"batches share latencies", streams.Serial, 8, func(c *config) { c.Batch, c.UploadLatency, c.KernelLatency = 4, 3, 2 }, 8*46 + 2*5},
		{"sized downloads wake twice", streams.Serial, 1, func(c *config) { c.Wake, c.CopyCall, c.SizedDownloads = 10, 1, true }, 68},
		{"modules", streams.Serial, 1, func(c *config) { c.Modules = 4 }, 4 * 46},
		{"full duplex", streams.Free, 8, copies, 9 * 12},
		{"half duplex", streams.Free, 8, func(c *config) { copies(c); c.Duplex = 1 }, 16 * 12},
		{"in between", streams.Free, 8, func(c *config) { copies(c); c.Duplex = 1.5 }, 2*12 + 7*16},
		{"one copy engine", streams.Free, 8, func(c *config) { copies(c); c.OneCopyEngine = true }, 16 * 12},
		{"two kernels at once", streams.Free, 8, func(c *config) { c.ConcurrentKernels = 2 }, 34 + 8*12},
		{"one host thread", streams.Overlap, 4, func(c *config) { chunks(c); c.Kernel, c.Generate, c.OneHostThread = 0, 1, true }, 4 * 2.7},
		{"paced", streams.Paced, 61, func(*config) {}, 1e6 + 46},
	} {
		c := stages(test.schedule, test.frames)
		test.change(&c)
		if r := run(t, c); math.Abs(r.Total-test.want) > 1e-4 {
			t.Errorf("%s: %v µs, want %v", test.name, r.Total, test.want)
		}
	}
}

func TestPacedFramesAreDroppedOnlyBehindFullSlots(t *testing.T) {
	if r := run(t, streams.Default(streams.Paced)); r.Dropped != 0 || r.Bottleneck != "pace" {
		t.Errorf("at 60 frames/s: %+v", r)
	}
	// Frames are due every 10 µs. Upload n > 1 waits for kernels n-2, and so ends at 2+22n.
	// Frame n+4 is due at 40+10n, which is earlier from n = 4 on.
	c := stages(streams.Paced, 20)
	c.FPS = 1e5
	if r := run(t, c); r.Dropped != 12 || r.Total != 24+22*20 || r.WorstLatency != r.Total-190 || r.Bottleneck != "kernel" {
		t.Errorf("at 100,000 frames/s: %+v", r)
	}
}

func anyConfig(t *rapid.T) streams.Config {
	count := func(least, most int) int { return rapid.IntRange(least, most).Draw(t, "") }
	value, either := func() float64 { return float64(count(0, 40)) / 4 }, func() bool { return count(0, 1) == 1 }
	c := streams.Config{Frames: count(1, 60), Batch: count(1, 5), Pageable: either(), Graphs: either(), Streams: count(0, 5), Chunk: count(1, 6), FPS: 1e4 * value(),
		Schedule: rapid.SampledFrom([]streams.Schedule{streams.Serial, streams.Rounds, streams.Free, streams.Overlap, streams.ZeroCopy, streams.Paced}).Draw(t, "schedule"),
		Costs: streams.Costs{FrameBytes: count(0, 30_000), ResultBytes: count(0, 30_000), Modules: count(1, 3), UploadRate: 1 + value(), DownloadRate: 1 + value(),
			UploadLatency: value(), DownloadLatency: value(), Duplex: value(), UploadShare: value() / 11, OneCopyEngine: either(),
			Kernel: value(), KernelLatency: value(), GraphLatency: value(), ConcurrentKernels: count(1, 3), Generate: value(), StagingRate: value(),
			CopyCall: value(), Launch: value(), GraphLaunch: value(), Wake: value(), HandOver: value(), Retire: value(), Barrier: value(), Allocate: value(),
			CollectRate: value(), BusyCollectRate: value(), SizedDownloads: either(), OneHostThread: either()}}
	c.Depth = c.Chunk + count(0, 8)
	return c
}

func TestNoRunBeatsItsFloor(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := anyConfig(t)
		r, modules := run(t, c), float64(c.Modules)
		up, down := modules*float64(c.FrameBytes)/1000, modules*float64(c.ResultBytes)/1000
		floor := max(r.Floor, up/c.UploadRate, down/c.DownloadRate, modules*c.Kernel/float64(c.ConcurrentKernels))
		if c.Duplex > 0 {
			floor = max(floor, (up+down)/max(c.Duplex, c.UploadRate, c.DownloadRate))
		}
		if r.Wall < floor-1e-6 {
			t.Fatalf("%+v beats a floor of %v", r, floor)
		}
	})
}

// On a half-duplex link, the time in which anything moves is all the bytes over its rate.
func TestBytesAreConserved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := anyConfig(t)
		c.DownloadRate, c.Duplex, c.UploadLatency, c.DownloadLatency, c.OneCopyEngine = c.UploadRate, c.UploadRate, 0, 0, false
		r := run(t, c)
		var trace bytes.Buffer
		if err := r.Timeline.WriteTrace(&trace); err != nil {
			t.Fatal(err)
		}
		var spans struct {
			TraceEvents []struct {
				Name    string
				Ts, Dur float64
			}
		}
		if err := json.Unmarshal(trace.Bytes(), &spans); err != nil {
			t.Fatal(err)
		}
		link := timeline.Timeline{Frames: c.Frames, Wall: r.Timeline.Wall}
		for _, s := range spans.TraceEvents {
			if s.Name == "upload" || s.Name == "download" {
				busy.Of(&link).Engine("link").Add(0, 1000*s.Ts, 1000*(s.Ts+s.Dur))
			}
		}
		if got, want := link.Explain().Floor, float64(c.Modules*(c.FrameBytes+c.ResultBytes))/c.UploadRate/1000; math.Abs(got-want) > 1e-4 {
			t.Fatalf("the link was busy for %v µs a frame, want %v", got, want)
		}
	})
}

func TestExactWhenRepeated(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := anyConfig(t)
		var traces [2]bytes.Buffer
		var results [2]streams.Result
		for i := range results {
			results[i] = run(t, c)
			_ = results[i].Timeline.WriteTrace(&traces[i])
			results[i].Timeline = nil
		}
		if results[0] != results[1] || traces[0].String() != traces[1].String() {
			t.Fatalf("%+v, and then %+v", results[0], results[1])
		}
	})
}

func TestClosedFormHoldsWithoutContention(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := anyConfig(t)
		c := stages(random.Schedule, random.Frames*random.Batch*3*random.Chunk)
		c.Batch, c.Chunk, c.Streams, c.FPS = random.Batch, random.Chunk, 3, random.FPS
		c.Kernel, c.UploadRate, c.DownloadRate, c.CollectRate, c.Generate = random.Kernel, random.UploadRate, random.DownloadRate, random.CollectRate, random.Generate
		if c.Schedule == streams.Overlap || c.Schedule == streams.ZeroCopy {
			c.Depth = 5 * c.Chunk // so that the ring does not bind
		}
		if r := run(t, c); math.Abs(r.Formula/r.Wall-1) > 1e-5 {
			t.Fatalf("%+v", r)
		}
	})
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, change := range map[string]func(*streams.Config){
		`no schedule "fast"`:  func(c *streams.Config) { c.Schedule = "fast" },
		"kernel_us is NaN":    func(c *streams.Config) { c.Kernel = math.NaN() },
		"chunk is -1":         func(c *streams.Config) { c.Chunk = -1 },
		"must be at least 1":  func(c *streams.Config) { c.Batch = 0 },
		"cannot hold a chunk": func(c *streams.Config) { c.Chunk, c.Depth = 4, 3 },
		"limit of 10,000,000": func(c *streams.Config) { c.Frames = 1e9 },
		"passes its limit":    func(c *streams.Config) { c.UploadRate = 1e-300 },
	} {
		c := streams.Default(streams.Overlap)
		change(&c)
		_, err := streams.Run(t.Context(), c)
		testenv.WantError(t, err, want)
	}
}

func BenchmarkFrames(b *testing.B) {
	c := streams.Default(streams.Overlap)
	c.Frames, c.Duplex = min(b.N, 1e7), 30
	b.ReportAllocs()
	if _, err := streams.Run(b.Context(), c); err != nil {
		b.Fatal(err)
	}
}
