package main

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/sim/sweep"
	"github.com/sluice-xray/sluice/sim/streams"
)

// streamsFlags have the names of the fields of streams.Config, and apply in this order.
type streamsFlags struct {
	Frames   []int     `name:"frames" group:"Schedule" placeholder:"N" help:"Frames in the run (default: 1024; paced 900)."`
	Batch    []int     `name:"batch" group:"Schedule" placeholder:"N" help:"Frames that are copied and launched together (default: 1)."`
	Streams  []int     `name:"streams" group:"Schedule" placeholder:"N" help:"Batches on the GPU at once (default: 4); for paced, its buffers (2)."`
	Chunk    []int     `name:"chunk" group:"Schedule" placeholder:"N" help:"Batches that are collected together (default: 8)."`
	Depth    []int     `name:"depth" group:"Schedule" placeholder:"N" help:"Slots of the host's ring (default: two chunks; paced 4)."`
	FPS      []float64 `name:"fps" group:"Schedule" placeholder:"N" help:"For paced: frames a second (default: 60)."`
	Pageable *bool     `name:"pageable" group:"Schedule" negatable:"pinned" help:"Whether the input needs a staging copy (default: pinned)."`
	Graphs   *bool     `name:"graphs" group:"Schedule" negatable:"" help:"Launch a batch's kernels as one graph."`

	FrameBytes  []int `name:"frame-bytes" group:"Work" placeholder:"N" help:"Uploaded for a frame (default: 320000; paced 2073600)."`
	ResultBytes []int `name:"result-bytes" group:"Work" placeholder:"N" help:"Downloaded for a frame (default: 93000; paced 2073600)."`
	Modules     []int `name:"modules" group:"Work" placeholder:"N" help:"Multiplies the bytes, and the times to generate and to compute a frame."`

	Link            []float64 `name:"link-gbs" group:"Link" placeholder:"GB/S" help:"The rate each way (default: 25). A duplex limit changes in proportion."`
	UploadRate      []float64 `name:"upload-gbs" group:"Link" placeholder:"GB/S" help:"The rate of uploads."`
	DownloadRate    []float64 `name:"download-gbs" group:"Link" placeholder:"GB/S" help:"The rate of downloads."`
	Upload          []float64 `name:"upload-us" group:"Link" placeholder:"US" help:"The rate of uploads, as the time for a frame."`
	Download        []float64 `name:"download-us" group:"Link" placeholder:"US" help:"The rate of downloads, as the time for a frame."`
	UploadLatency   []float64 `name:"upload-latency-us" group:"Link" placeholder:"US" help:"Added to each upload."`
	DownloadLatency []float64 `name:"download-latency-us" group:"Link" placeholder:"US" help:"Added to each download."`
	Duplex          []float64 `name:"duplex-gbs" group:"Link" placeholder:"GB/S" help:"A limit on the sum of both ways."`
	UploadShare     []float64 `name:"upload-share" group:"Link" placeholder:"F" help:"The upload's fraction of it (default: in proportion to the rates)."`
	OneCopyEngine   *bool     `name:"one-copy-engine" group:"Link" negatable:"" help:"Uploads and downloads take turns."`

	Kernel            []float64 `name:"kernel-us" group:"Kernels" placeholder:"US" help:"For a frame (default: 10)."`
	KernelLatency     []float64 `name:"kernel-latency-us" group:"Kernels" placeholder:"US" help:"Added for each batch."`
	GraphLatency      []float64 `name:"graph-latency-us" group:"Kernels" placeholder:"US" help:"The same, with --graphs."`
	ConcurrentKernels []int     `name:"concurrent-kernels" group:"Kernels" placeholder:"N" help:"Batches whose kernels run at once (default: 1)."`

	Generate        []float64 `name:"generate-us" group:"Host" placeholder:"US" help:"Making or reading a frame."`
	StagingRate     []float64 `name:"staging-gbs" group:"Host" placeholder:"GB/S" help:"Copying pageable input to pinned memory (default: 10)."`
	CopyCall        []float64 `name:"copy-call-us" group:"Host" placeholder:"US" help:"Queueing an upload or a download."`
	Launch          []float64 `name:"launch-us" group:"Host" placeholder:"US" help:"Queueing a batch's kernels."`
	GraphLaunch     []float64 `name:"graph-launch-us" group:"Host" placeholder:"US" help:"The same, with --graphs."`
	Wake            []float64 `name:"wake-us" group:"Host" placeholder:"US" help:"Waking a thread that waits for the GPU."`
	HandOver        []float64 `name:"hand-over-us" group:"Host" placeholder:"US" help:"Waking a thread that waits for another."`
	Retire          []float64 `name:"retire-us" group:"Host" placeholder:"US" help:"Bookkeeping after a download."`
	Barrier         []float64 `name:"barrier-us" group:"Host" placeholder:"US" help:"Ending a round or a chunk."`
	Allocate        []float64 `name:"allocate-us" group:"Host" placeholder:"US" help:"Allocating a batch's results."`
	CollectRate     []float64 `name:"collect-gbs" group:"Host" placeholder:"GB/S" help:"Copying results (default: 10); 0 costs nothing."`
	BusyCollectRate []float64 `name:"busy-collect-gbs" group:"Host" placeholder:"GB/S" help:"The same, while the GPU copies too."`
	SizedDownloads  *bool     `name:"sized-downloads" group:"Host" negatable:"" help:"Wait for the kernels before queueing a download, to learn its size."`
	OneHostThread   *bool     `name:"one-host-thread" group:"Host" negatable:"" help:"Reading, submitting and collecting take turns."`
}

// apply sets a field of the row's config, and keeps the ones that go with it in step.
func (r *streamsRow) apply(field string, value reflect.Value) {
	c := &r.Config
	rate := func(bytes int) float64 {
		if value.IsZero() {
			return 0
		}
		return float64(bytes) / value.Float() / 1000
	}
	r.RateError = nil
	switch field {
	case "Link":
		if c.Duplex > 0 {
			c.Duplex *= 2 * value.Float() / (c.UploadRate + c.DownloadRate)
		}
		c.UploadRate, c.DownloadRate, r.Link = value.Float(), value.Float(), new(value.Float())
	case "Upload":
		c.UploadRate, r.Upload = rate(c.FrameBytes), new(value.Float())
	case "Download":
		c.DownloadRate, r.Download = rate(c.ResultBytes), new(value.Float())
	case "CollectRate":
		if c.CollectRate > 0 {
			c.BusyCollectRate *= value.Float() / c.CollectRate
		}
		c.CollectRate = value.Float()
	case "Chunk":
		c.Chunk, c.Depth = int(value.Int()), 0 // a measured rung's depth was for its own chunk
	default:
		sweep.SetField(c, field, value)
	}
}

// checkSetting refuses a value that would silently give way to a default, or to another flag.
func checkSetting(s sweep.Setting, all []sweep.Setting) error {
	if slices.Contains([]string{"Streams", "Chunk", "Depth", "FPS"}, s.Field) && slices.ContainsFunc(s.Values, reflect.Value.IsZero) {
		return usagef("%w must be more than 0", s.Option)
	}
	for _, other := range all {
		if other.Field == s.Field+"Rate" {
			return usagef("give %w or %w, not both", s.Option, other.Option)
		}
	}
	return nil
}

// needs returns what a setting needs to have any effect, or nil if c has that.
func needs(field string, c streams.Config) error {
	paced, overlapped := c.Schedule == streams.Paced, c.Schedule == streams.Overlap || c.Schedule == streams.ZeroCopy
	for _, rule := range []struct {
		fields string
		met    bool
		need   error
	}{
		{"Streams ConcurrentKernels", c.Schedule != streams.Serial, errors.New("a schedule other than serial")},
		{"Chunk", overlapped || c.Schedule == streams.Free, errors.New("the schedule free, overlap or zero-copy")},
		{"Depth", overlapped || paced, errors.New("the schedule overlap, zero-copy or paced")},
		{"FPS", paced, option.With("schedule", "paced")},
		{"Barrier", !paced, errors.New("a schedule other than paced")},
		{"Allocate CollectRate BusyCollectRate", !paced && c.Schedule != streams.ZeroCopy, errors.New("a schedule that copies its results")},
		{"StagingRate", c.Pageable, option.Named("pageable")},
		{"GraphLaunch GraphLatency", c.Graphs, option.Named("graphs")},
		{"Launch KernelLatency", !c.Graphs, fmt.Errorf("a run without %w", option.Named("graphs"))},
		{"UploadShare", c.Duplex > 0, option.Named("duplex-gbs")},
		{"Duplex", !c.OneCopyEngine, errors.New("two copy engines")},
	} {
		if !rule.met && slices.Contains(strings.Fields(rule.fields), field) {
			return rule.need
		}
	}
	return nil
}
