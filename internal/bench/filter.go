package bench

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/filter"
	"github.com/sluice-xray/sluice/timeline"
)

const (
	// Frames in a run, unless the options say otherwise.
	filterCPUFrames, filterGPUFrames = 500, 5000
	// storedFrames of the scene are 207 MB, more than a cache or a ring holds.
	storedFrames = 100
)

// FilterResults are the measurements of a filter chain.
type FilterResults struct {
	Chain   string `json:"chain"`
	Checked int    `json:"checked_frames"` // equal to plain Go's, on all back ends together
	// Results have as FloorShare their rate over that of the ceiling before them.
	Results []Result `json:"results"`
	Paced   []Paced  `json:"paced"`
}

// filterBench measures cases in turn. After an error it does nothing more.
type filterBench struct {
	suite
	FilterResults
	chain       filter.Chain
	pacedFrames int
	stored      []byte // the scene's first frames
	want        []byte // what plain Go makes of them
	err         error
}

// Filter checks and measures a chain on the synthetic scene, and ends with a
// paced run on each device.
func Filter(ctx context.Context, o Options, chain filter.Chain, pacedFrames int) (FilterResults, error) {
	device, err := o.openGPU()
	if err != nil {
		return FilterResults{}, err
	} else if device != nil {
		defer device.Close()
	}
	b := &filterBench{suite: suite{Options: o, ctx: ctx}, chain: chain, pacedFrames: pacedFrames, FilterResults: FilterResults{Chain: chain.String(), Paced: []Paced{}}}
	b.err = b.prepare()
	b.measureGenerating()
	if o.Compute.Device != compute.GPU {
		for _, threads := range slices.Compact([]int{cmp.Or(o.Compute.Threads, 1), parallel.PipelineThreads(o.Compute.Threads)}) {
			b.measureCPU(threads)
		}
		b.pace(compute.CPU)
	}
	if device != nil {
		b.measureGPU(device)
		b.pace(compute.GPU)
	}
	b.Results = b.results
	return b.FilterResults, b.err
}

func (b *filterBench) prepare() (err error) {
	if b.Compute.Batch, err = pipeline.BatchFrames(scene{cmp.Or(b.Frames, filterGPUFrames)}.Info(), b.Compute); err != nil {
		return err
	}
	// With whole batches, none has to be copied together where the frames repeat.
	batch := b.Compute.Batch
	src := scene{(min(storedFrames, cmp.Or(b.Frames, storedFrames)) + batch - 1) / batch * batch}
	if err := hostmem.Check("the benchmark", (4*src.frames+16*batch)*sceneRows*sceneCols); err != nil {
		return fmt.Errorf("%w; give a smaller %w", err, option.Named("batch"))
	}
	all := frame.NewBatch(src.Info(), src.frames)
	if err := src.Read(0, all); err != nil {
		return err
	}
	b.stored, b.want = all.Pixels, make([]byte, 0, len(all.Pixels))
	b.with(compute.Options{Device: compute.CPU, Plain: true}, filter.Fused, func(stage filter.Stage) {
		_, b.err = offload.RunFrames(b.ctx, stage, src, compute.Options{}, func(batch frame.Batch) error { b.want = append(b.want, batch.Pixels...); return nil })
	})
	return b.err
}

func (b *filterBench) with(o compute.Options, launch filter.Launch, use func(filter.Stage)) {
	if b.err != nil {
		return
	}
	var stage filter.Stage
	o.Batch = cmp.Or(o.Batch, b.Compute.Batch)
	if stage, b.err = filter.Start(scene{cmp.Or(b.Frames, filterGPUFrames)}, filter.Config{Chain: b.chain, Launch: launch}, o); b.err == nil {
		defer stage.Close()
		use(stage)
	}
}

// synchronous returns a function that filters one frame with nothing overlapped, as
// a program without a pipeline would. On the GPU, the frame must be pinned.
func synchronous(stage filter.Stage) func(pixels []byte) error {
	slot, do := &pipeline.Slot{Frames: frame.Batch{Meta: make([]frame.Meta, 1)}}, stage.Steps()[0].Do
	if g, ok := stage.(*filter.GPU); ok {
		steps := []func() error{func() error { return g.Kernels.Upload(g.Input(0), slot.Frames.Pixels) }, func() error { return g.Launch(slot) },
			func() error { return g.Kernels.Download(g.Output(slot), g.Target(0)) }, g.Kernels.Wait}
		do = func(*pipeline.Slot) error { return inTurn(g.Device, steps...) }
	}
	return func(pixels []byte) error {
		slot.Frames.Pixels = pixels
		return do(slot)
	}
}

// repeatKernels filters so many batches of whatever the GPU's buffers hold, with no copies.
func repeatKernels(g *filter.GPU, batches int) error {
	slot := &pipeline.Slot{Frames: frame.Batch{Meta: make([]frame.Meta, g.Batch)}}
	launch := func() error { slot.Index = (slot.Index + 1) % g.Depth; return g.Launch(slot) }
	return inTurn(g.Device, append(slices.Repeat([]func() error{launch}, batches), g.Kernels.Wait)...)
}

// time measures a case on a back end.
func (b *filterBench) time(name string, on compute.Backend, ceiling Result, run func() (*timeline.Timeline, error)) Result {
	r := Result{Case: name, Device: on.Device, Backend: on.Kernels, Threads: on.Threads, Batch: on.Batch}
	if b.err == nil {
		r, b.err = b.add(r, ceiling.Warm, func(*Result) (*timeline.Timeline, error) { return run() })
	}
	return r
}

// oneByOne times work on each frame in turn.
func (b *filterBench) oneByOne(frames int, work func(index int) error) func() (*timeline.Timeline, error) {
	return func() (*timeline.Timeline, error) {
		return timed(frames, func() (err error) {
			for i := 0; i < frames && err == nil && b.ctx.Err() == nil; i++ {
				err = work(i)
			}
			return cmp.Or(err, context.Cause(b.ctx))
		})
	}
}

func frameOf(pixels []byte, index int) []byte {
	const size = sceneRows * sceneCols
	return pixels[index%(len(pixels)/size)*size:][:size]
}

// looped returns stored frames over and over.
func looped(stored []byte, frames int) frame.Source {
	return repeated(inMemory(scene{}.Info().Shape, stored), frames)
}

func (b *filterBench) measureGenerating() {
	if b.err != nil {
		return
	}
	src := scene{cmp.Or(b.Frames, filterCPUFrames)}
	// All runs share one ring, so that only the first has to touch new memory.
	ring := pipeline.Ring{Batch: b.Compute.Batch, Depth: 8}
	for range ring.Depth {
		ring.Memory = append(ring.Memory, make([]byte, ring.Batch*sceneRows*sceneCols))
	}
	for _, readers := range slices.Compact([]int{1, runtime.GOMAXPROCS(0)}) {
		ring.Readers = readers
		job := pipeline.Job{Source: src, Ring: ring, Steps: []pipeline.Step{noWork}}
		b.time("generate", compute.Backend{Device: compute.CPU, Threads: readers}, Result{}, func() (*timeline.Timeline, error) { return job.Run(b.ctx) })
	}
}

// check compares frames with plain Go's while the ring's slots are used again
// and again: first generated into the ring, and then taken where they lie.
func (b *filterBench) check(stage filter.Stage, stored []byte) {
	distinct := len(stored) / (sceneRows * sceneCols)
	for _, src := range []frame.Source{scene{distinct}, looped(stored, 2*distinct)} {
		if b.err != nil {
			return
		}
		next := 0
		_, b.err = offload.RunFrames(b.ctx, stage, src, compute.Options{}, func(batch frame.Batch) error {
			for i := range batch.Len() {
				if !bytes.Equal(batch.Frame(i), frameOf(b.want, next)) {
					return fmt.Errorf("frame %d of %s from %v is not what plain Go gives", next, src.Info().Name, stage.Backend())
				}
				next++
			}
			return nil
		})
		b.Checked += next
	}
}

// measureSchedules measures stored frames, which show what the stage can take,
// and then frames that are generated on the way.
func (b *filterBench) measureSchedules(stage filter.Stage, suffix string, stored []byte, frames int, ceiling Result) {
	single, now := stage.Backend(), synchronous(stage)
	single.Batch = 1
	pipelined := func(src frame.Source) func() (*timeline.Timeline, error) {
		return func() (*timeline.Timeline, error) {
			return offload.RunFrames(b.ctx, stage, src, compute.Options{}, func(frame.Batch) error { return nil })
		}
	}
	b.time("synchronous"+suffix, single, ceiling, b.oneByOne(min(frames, filterCPUFrames), func(i int) error { return now(frameOf(stored, i)) }))
	b.time("pipelined"+suffix, stage.Backend(), ceiling, pipelined(looped(stored, frames)))
	b.time("synchronous"+suffix+", generating", single, ceiling, b.oneByOne(min(frames, filterCPUFrames), func(i int) error {
		drawScene(frameOf(stored, 0), i)
		return now(frameOf(stored, 0))
	}))
	drawScene(frameOf(stored, 0), 0)
	b.time("pipelined"+suffix+", generating", stage.Backend(), ceiling, pipelined(scene{frames}))
}

// measureCPU takes as its ceiling the kernels on a frame that stays in the cache.
func (b *filterBench) measureCPU(threads int) {
	b.with(compute.Options{Device: compute.CPU, Threads: threads}, filter.Fused, func(stage filter.Stage) {
		b.check(stage, b.stored)
		frames, single, now := cmp.Or(b.Frames, filterCPUFrames), stage.Backend(), synchronous(stage)
		single.Batch = 1
		ceiling := b.time("ceiling: kernels", single, Result{}, b.oneByOne(frames, func(int) error { return now(frameOf(b.stored, 0)) }))
		b.measureSchedules(stage, "", b.stored, frames, ceiling)
	})
}

// measureGPU takes as its ceiling the slower of the kernels and of copies in
// both directions at once, each measured alone.
func (b *filterBench) measureGPU(device *cuda.Device) {
	if b.err != nil {
		return
	}
	var copies links
	if copies, b.err = measureLinks(device, b.stored, sceneRows*sceneCols, b.Options); b.err != nil {
		return
	}
	b.results = append(b.results, copies.upload, copies.download, copies.both)
	frames := cmp.Or(b.Frames, filterGPUFrames)
	for _, launch := range []filter.Launch{filter.Fused, filter.Graph} {
		suffix := ", " + string(launch)
		kernels := func(stage filter.Stage) Result {
			batches := max(1, frames/b.Compute.Batch)
			return b.time("kernels"+suffix, stage.Backend(), Result{}, func() (*timeline.Timeline, error) {
				return timed(batches*stage.Backend().Batch, func() error { return repeatKernels(stage.(*filter.GPU), batches) })
			})
		}
		b.with(compute.Options{Device: compute.GPU, Batch: 1}, launch, func(stage filter.Stage) {
			b.check(stage, copies.pinned)
			kernels(stage)
		})
		b.with(compute.Options{Device: compute.GPU}, launch, func(stage filter.Stage) {
			b.check(stage, copies.pinned)
			ceiling := slowest(copies.both, kernels(stage))
			ceiling.Case = "ceiling: " + ceiling.Case
			b.results = append(b.results, ceiling)
			b.measureSchedules(stage, suffix, copies.pinned, frames, ceiling)
		})
	}
}

func (b *filterBench) pace(device compute.Device) {
	if b.err != nil || b.pacedFrames == 0 {
		return
	}
	b.Started("paced")
	var p Paced
	p, b.err = runPaced(b.ctx, b.chain, compute.Options{Device: device, Threads: b.Compute.Threads, Batch: 1}, b.pacedFrames)
	b.Paced = append(b.Paced, p)
}
