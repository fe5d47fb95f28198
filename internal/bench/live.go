package bench

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"syscall"
	"time"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/live"
	"github.com/sluice-xray/sluice/internal/live/zmtp"
	"github.com/sluice-xray/sluice/timeline"
)

// LiveResult is one run of live cluster finding.
type LiveResult struct {
	Rate  float64 `json:"asked_frames_per_second"` // asked for
	Ports int     `json:"ports"`
	Size  int     `json:"size"`
	compute.Backend

	// A publisher that is held up falls behind its rate, where a detector's would lose frames.
	Sent            int     `json:"sent_frames"`
	Seconds         float64 `json:"seconds"`
	FramesPerSecond float64 `json:"frames_per_second"`
	live.Counts
	Latency          live.Quantiles  `json:"latency"`
	ClustersPerFrame float64         `json:"clusters_per_frame"`
	Engines          []timeline.Load `json:"engines"`
	// These cover the publisher too.
	CoresUsed   float64 `json:"cores_used"`
	Allocations float64 `json:"allocations_per_frame"`
}

// Live publishes o.Frames of the standard run over loopback at a rate, and finds
// their clusters of the first of o.Sizes as they come.
func Live(ctx context.Context, o Options, rate float64, ports int) (r LiveResult, err error) {
	receiving := live.Options{Once: true, Tell: func(string) {}}
	if receiving.GPU, err = o.openGPU(); err != nil {
		return r, err
	} else if receiving.GPU != nil {
		defer receiving.GPU.Close()
	}
	o.Started("making the standard run")
	s, err := newStandard(ctx, o)
	s.close()
	if err != nil {
		return r, err
	}
	src := repeated(s.holding(s.pixels), o.Frames)
	if src, err = live.Replayable(frame.Wrap(src, src.Info(), frame.Changes{Meta: frame.Renumber}), ports); err != nil {
		return r, err
	}
	replay := live.Replay{Rate: rate}
	for range ports {
		publisher, err := zmtp.Publish("127.0.0.1:0")
		if err != nil {
			return r, err
		}
		defer publisher.Close()
		replay.Ports, receiving.Addresses = append(replay.Ports, publisher), append(receiving.Addresses, publisher.Address())
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	receiver, err := live.Connect(ctx, receiving)
	if err != nil {
		return r, err
	}
	defer receiver.Close()
	replay.AwaitSubscribers(ctx)

	o.Started("live")
	runtime.GC()
	cpu, allocations := usage()
	sent := make(chan error, 1)
	go func() { sent <- replay.Send(ctx, src) }()
	a, begun := <-receiver.Acquisitions()
	if !begun {
		sendErr := <-sent
		return r, cmp.Or(sendErr, errors.New("no frame came"))
	}
	defer a.Close()
	options := cluster.Options{Size: o.Sizes[0], Compute: o.Compute}
	options.Compute.Threads = cmp.Or(o.Compute.Threads, live.Threads())
	summary, err := cluster.Find(ctx, a, s.pedestal, dropped, options)
	if err != nil {
		cancel()
	}
	sendErr := <-sent
	if err := cmp.Or(err, sendErr); err != nil {
		return r, err
	}
	cpuAfter, allocationsAfter := usage()

	status, frames, wall := receiver.Status(), float64(replay.Frames), summary.Timeline.Wall
	receive := timeline.Load{Engine: live.Receive, Busy: status.Busy[live.Receive].Seconds() * 1e6 / frames, Share: float64(status.Busy[live.Receive]) / float64(wall)}
	return LiveResult{
		Rate: rate, Ports: ports, Size: options.Size, Backend: summary.Backend,
		Sent: replay.Frames, Seconds: replay.Elapsed.Seconds(), FramesPerSecond: frames / replay.Elapsed.Seconds(),
		Counts: status.Counts, Latency: status.Latency.Quantiles(), ClustersPerFrame: float64(summary.Clusters) / float64(max(1, summary.Frames)),
		Engines:   append([]timeline.Load{receive}, summary.Timeline.Explain().Engines...),
		CoresUsed: float64(cpuAfter-cpu) / float64(wall), Allocations: float64(allocationsAfter-allocations) / frames,
	}, nil
}

// usage returns the process's processor time and allocations so far.
func usage() (time.Duration, uint64) {
	var times syscall.Rusage
	var memory runtime.MemStats
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &times)
	runtime.ReadMemStats(&memory)
	return time.Duration(times.Utime.Nano() + times.Stime.Nano()), memory.Mallocs
}
