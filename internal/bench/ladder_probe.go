package bench

import (
	"context"
	"slices"
	"time"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

// probeBatches is how many batches one sample averages over.
const probeBatches = 2 * ladderDepth

// probe times the very calls that the steps make, one kind at a time. After an
// error its methods do nothing.
type probe struct {
	*rig
	offload.Parts
	samples samples
	slots   []*pipeline.Slot
	clock   *cuda.Clock
	ends    [2]cuda.Event
	err     error
}

// probe adds a sample of every cost.
func (r *rig) probe(ctx context.Context, into samples, graphs bool) error {
	p := &probe{rig: r, Parts: r.gpu.Parts(), samples: into}
	// A small batch beside the full one parts each cost into a fixed share and one for each frame.
	for _, frames := range slices.Compact([]int{smallBatch(r.gpu.Batch), r.gpu.Batch}) {
		p.onGPU(frames, false, func() {
			p.alone("upload", r.gpu.Uploads, p.Upload)
			p.alone("kernel", r.gpu.Kernels, p.Launch)
			p.alone("download", r.gpu.Downloads, p.Download)
		})
	}
	if graphs {
		p.onGPU(r.gpu.Batch, true, func() { p.repeat(probeBatches, p.Launch); p.try(r.gpu.Kernels.Wait) }) // which records them
		p.onGPU(r.gpu.Batch, true, func() { p.alone("graph", r.gpu.Kernels, p.Launch) })
	}
	p.onGPU(r.gpu.Batch, false, func() {
		p.waits()
		p.duplex()
		p.collecting("collect", func() {})
		p.collecting("busy_collect", func() { p.copyBothWays(1.25*ladderChunk*into.last("collect"), ladderChunk) })
	})
	p.try(func() error { return p.staging(ctx) })
	p.try(func() error { return p.handOver(ctx) })
	return p.err
}

// probeHost adds a sample of the host's two copies.
func (r *rig) probeHost(ctx context.Context, into samples) error {
	p := &probe{rig: r, Parts: r.gpu.Parts(), samples: into}
	p.onGPU(r.gpu.Batch, false, func() {
		p.repeat(ladderChunk, p.Upload)
		p.repeat(ladderChunk, p.Launch)
		p.try(r.gpu.Kernels.Wait)
		p.collecting("collect", func() {})
	})
	p.try(func() error { return p.staging(ctx) })
	return p.err
}

// onGPU restarts the finder, and measures with batches of so many frames.
func (p *probe) onGPU(frames int, graphs bool, measure func()) {
	p.slots = nil
	for i := range ladderDepth {
		pixels := p.pinned[i*p.gpu.Batch*p.gpu.FrameBytes%len(p.pinned):][:frames*p.gpu.FrameBytes]
		p.slots = append(p.slots, &pipeline.Slot{Index: i, Frames: frame.Batch{Pixels: pixels, Meta: make([]frame.Meta, frames)}})
	}
	p.try(func() error { return p.gpu.Restart(p.start, graphs) })
	p.try(func() error {
		return p.gpu.Device.Do(func() error {
			p.try(func() (err error) { p.clock, err = p.gpu.Device.NewClock(p.gpu.Uploads); return err })
			for i := range p.ends {
				p.try(func() (err error) { p.ends[i], err = p.gpu.Device.NewEvent(); return err })
			}
			measure()
			return p.err
		})
	})
}

func (p *probe) try(do func() error) {
	if p.err == nil {
		p.err = do()
	}
}

func since(start time.Time) float64 { return time.Since(start).Seconds() * 1e6 }

// timed does a part to a slot, and returns the host's time.
func (p *probe) timed(part offload.Part, slot int) float64 {
	start := time.Now()
	p.try(func() error { return part(p.slots[slot%len(p.slots)]) })
	return since(start)
}

// repeat does a part to one slot after another, and returns the host's mean time.
func (p *probe) repeat(count int, part offload.Part) (mean float64) {
	for i := range count {
		mean += p.timed(part, i) / float64(count)
	}
	return mean
}

// drain waits for streams, and returns how long after start each was empty.
func (p *probe) drain(start time.Time, streams ...cuda.Stream) (ends [2]float64) {
	for i, stream := range streams {
		p.try(func() error { return stream.Record(p.ends[i]) })
	}
	for i, stream := range streams {
		p.try(stream.Wait)
		p.try(func() error {
			end, err := p.clock.Time(p.ends[i])
			ends[i] = end.Sub(start).Seconds() * 1e6
			return err
		})
	}
	return ends
}

// alone measures an engine that never runs out of work, and the host's call to it.
func (p *probe) alone(name string, stream cuda.Stream, queue offload.Part) {
	start := time.Now()
	call := p.repeat(probeBatches, queue)
	period := p.drain(start, stream)[0] / probeBatches
	if p.slots[0].Frames.Len() < p.gpu.Batch {
		p.samples.add(name+"_small", period)
		return
	}
	p.samples.add(name, period)
	p.samples.add(name+"_call", call)
}

// waits measures what the host loses when it sleeps until the idle GPU has done one batch.
// The upload is part of that sleep, since a long one takes longer to wake from.
func (p *probe) waits() {
	var kernel, download, call, retire, bytes float64
	for i := range probeBatches {
		kernel += p.timed(p.Upload, i) + p.timed(p.Launch, i) + p.timed(p.AwaitKernels, i)
		call += p.timed(p.Download, i)
		download += p.timed(p.AwaitDownload, i)
		retire += p.timed(p.Retire, i)
		bytes += float64(len(p.gpu.Result(p.slots[i%len(p.slots)]).Data))
	}
	p.samples.add("idle_copy_call", call/probeBatches)
	p.samples.add("kernel_wake", (kernel-call)/probeBatches-p.samples.last("upload")-p.samples.last("kernel"))
	p.samples.add("download_wake", download/probeBatches-p.samples.last("download"))
	p.samples.add("retire", retire/probeBatches)
	p.samples.add("result_bytes", bytes/probeBatches)
}

// copyBothWays queues copies that would keep each way busy for so long alone.
// They use the slots from first on.
func (p *probe) copyBothWays(duration float64, first int) (counts [2]float64) {
	const most = 256 // a stream's queue is finite, and a call blocks when it is full
	periods, parts := [2]float64{p.samples.last("upload"), p.samples.last("download")}, [2]offload.Part{p.Upload, p.Download}
	duration = min(duration, most*min(periods[0], periods[1]))
	for {
		way := 0
		if counts[1]*periods[1] < counts[0]*periods[0] {
			way = 1
		}
		if counts[way]*periods[way] >= duration {
			return counts
		}
		p.timed(parts[way], first+int(counts[way])%(len(p.slots)-first))
		counts[way]++
	}
}

// duplex measures each way's time for a batch while the other copies too.
func (p *probe) duplex() {
	alone, start := [2]float64{p.samples.last("upload"), p.samples.last("download")}, time.Now()
	counts := p.copyBothWays(probeBatches*max(alone[0], alone[1]), 0)
	periods := sharedPeriods(alone, counts, p.drain(start, p.gpu.Uploads, p.gpu.Downloads))
	p.samples.add("duplex_upload", periods[0])
	p.samples.add("duplex_download", periods[1])
}

// collecting measures the copy of results that have just been downloaded, as the sink finds them.
func (p *probe) collecting(name string, beside func()) {
	const chunks = probeBatches / ladderChunk
	var mean float64
	for range chunks {
		p.repeat(ladderChunk, p.Download)
		p.timed(p.AwaitDownload, ladderChunk-1)
		beside()
		mean += p.repeat(ladderChunk, func(slot *pipeline.Slot) error { p.collect(slot); return nil }) / chunks
		p.drain(time.Now(), p.gpu.Uploads, p.gpu.Downloads)
	}
	p.samples.add(name, mean)
}

// staging measures the pipeline's reader alone, on its way from pageable to pinned memory.
func (p *probe) staging(ctx context.Context) error {
	job := p.job(true, probeBatches*p.gpu.Batch, noWork)
	line, err := job.Run(ctx)
	if err == nil {
		p.samples.add("staging", line.Wall.Seconds()*1e6/probeBatches)
	}
	return err
}

// handOver passes one slot round steps that hold it long enough for the others to fall asleep.
func (p *probe) handOver(ctx context.Context) error {
	const steps, hold = 4, 400.0 // idle threads, and a virtual machine's cores, spin for up to 200 µs
	var held float64
	step := pipeline.Step{Do: func(*pipeline.Slot) error {
		return p.gpu.Device.Do(func() error {
			start := time.Now()
			for since(start) < hold {
				continue
			}
			held += since(start)
			return nil
		})
	}}
	job := p.job(false, probeBatches*p.gpu.Batch, slices.Repeat([]pipeline.Step{step}, steps)...)
	line, err := runInChunks(ctx, job, 1, 1)
	if err == nil {
		p.samples.add("hand_over", (line.Wall.Seconds()*1e6-held)/probeBatches/(steps+1))
	}
	return err
}
