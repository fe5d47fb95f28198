package bench

import (
	"slices"

	"github.com/sluice-xray/sluice/sim/streams"
)

// samples holds the measurements of each cost, in microseconds for a batch.
type samples map[string][]float64

func (s samples) add(name string, value float64) { s[name] = append(s[name], value) }

func (s samples) last(name string) float64 {
	if len(s[name]) == 0 {
		return 0
	}
	return s[name][len(s[name])-1]
}

func (s samples) median(name string) float64 {
	if len(s[name]) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(s[name]))[len(s[name])/2]
}

func smallBatch(batch int) int { return max(1, batch/4) }

// split parts a cost into a fixed share and the rest, which add up to the time of a full batch.
func (s samples) split(name string, batch int) (fixed, rest float64) {
	full, small := s.median(name), float64(smallBatch(batch))
	if batch > 1 {
		fixed = full - (full-s.median(name+"_small"))*float64(batch)/(float64(batch)-small)
	}
	fixed = min(max(fixed, 0), 0.9*full)
	return fixed, full - fixed
}

// model returns the simulator's costs. It sees no run of a schedule.
func (s samples) model(batch, frameBytes int) streams.Costs {
	c := streams.Costs{
		FrameBytes: frameBytes, ResultBytes: int(s.median("result_bytes")) / batch, Modules: 1, ConcurrentKernels: 1, SizedDownloads: true,
		CopyCall: s.median("idle_copy_call"), Launch: s.median("kernel_call"), GraphLaunch: s.median("graph_call"),
		Wake: max(0, s.median("kernel_wake")+s.median("download_wake")) / 2, HandOver: max(0, s.median("hand_over")), Retire: s.median("retire"),
	}
	rate := func(bytes int, us float64) float64 { return float64(bytes*batch) / us / 1000 }
	c.StagingRate = rate(c.FrameBytes, s.median("staging"))
	c.CollectRate, c.BusyCollectRate = rate(c.ResultBytes, s.median("collect")), rate(c.ResultBytes, s.median("busy_collect"))

	// link returns a way's latency, and its rates alone and beside the other way.
	link := func(name string, bytes int) (latency, alone, shared float64) {
		latency, moving := s.split(name, batch)
		return latency, rate(bytes, moving), rate(bytes, max(moving, s.median("duplex_"+name)-latency))
	}
	var up, down, kernels float64
	c.UploadLatency, c.UploadRate, up = link("upload", c.FrameBytes)
	c.DownloadLatency, c.DownloadRate, down = link("download", c.ResultBytes)
	c.Duplex, c.UploadShare = up+down, up/(up+down)

	c.KernelLatency, kernels = s.split("kernel", batch)
	c.Kernel, c.GraphLatency = kernels/float64(batch), max(0, s.median("graph")-kernels)
	return c
}

// sharedPeriods returns each way's time for a copy while both copied, from so
// many copies that started together. The way that ended last did its rest alone.
func sharedPeriods(alone, counts, ends [2]float64) (periods [2]float64) {
	both := min(ends[0], ends[1])
	for way := range periods {
		periods[way] = both / max(1, counts[way]-(ends[way]-both)/alone[way])
	}
	return periods
}
