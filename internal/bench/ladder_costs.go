package bench

import (
	"math"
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

// typical is the mean without the lowest and the highest fifth. A copy's speed
// depends on the core that it lands on, and a median would pick just one kind.
func (s samples) typical(name string) (mean float64) {
	sorted := slices.Sorted(slices.Values(s[name]))
	trim := (len(sorted) + 2) / 5
	for _, value := range sorted[trim : len(sorted)-trim] {
		mean += value / float64(len(sorted)-2*trim)
	}
	return mean
}

func smallBatch(batch int) int { return max(1, batch/4) }

// split parts a cost into a fixed share and the rest, which add up to the time of a full batch.
func (s samples) split(name string, batch int) (fixed, rest float64) {
	full, small := s.typical(name), float64(smallBatch(batch))
	if batch > 1 {
		fixed = full - (full-s.typical(name+"_small"))*float64(batch)/(float64(batch)-small)
	}
	fixed = min(max(fixed, 0), 0.9*full)
	return fixed, full - fixed
}

// model returns the simulator's costs. It sees no run of a schedule.
func (s samples) model(batch, frameBytes int) streams.Costs {
	c := streams.Costs{
		FrameBytes: frameBytes, ResultBytes: int(math.Round(s.typical("result_bytes") / float64(batch))), Modules: 1, ConcurrentKernels: 1, SizedDownloads: true,
		CopyCall: s.typical("idle_copy_call"), Launch: s.typical("kernel_call"), GraphLaunch: s.typical("graph_call"),
		Wake: max(0, s.typical("kernel_wake")+s.typical("download_wake")) / 2, HandOver: max(0, s.typical("hand_over")), Retire: s.typical("retire"),
	}
	rate := func(bytes int, us float64) float64 { return float64(bytes*batch) / us / 1000 }
	c.StagingRate = rate(c.FrameBytes, s.typical("staging"))
	c.CollectRate, c.BusyCollectRate = rate(c.ResultBytes, s.typical("collect")), rate(c.ResultBytes, s.typical("busy_collect"))

	// link returns a way's latency, and its rates alone and beside the other way.
	link := func(name string, bytes int) (latency, alone, shared float64) {
		latency, moving := s.split(name, batch)
		return latency, rate(bytes, moving), rate(bytes, max(moving, s.typical("duplex_"+name)-latency))
	}
	var up, down, kernels float64
	c.UploadLatency, c.UploadRate, up = link("upload", c.FrameBytes)
	c.DownloadLatency, c.DownloadRate, down = link("download", c.ResultBytes)
	c.Duplex, c.UploadShare = up+down, up/(up+down)

	c.KernelLatency, kernels = s.split("kernel", batch)
	c.Kernel, c.GraphLatency = kernels/float64(batch), max(0, s.typical("graph")-kernels)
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
