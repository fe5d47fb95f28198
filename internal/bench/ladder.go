package bench

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/text/encoding/unicode"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/kernel/finder"
	"github.com/sluice-xray/sluice/internal/sim/sweep"
	"github.com/sluice-xray/sluice/sim/streams"
	"github.com/sluice-xray/sluice/timeline"
)

const (
	ladderBatch    = 32
	maxLadderBatch = 256
	ladderBatches  = 32 // in a run that copies its results
	zeroCopyFactor = 4  // makes the fastest run about as long as the others
	ladderChunk    = 8
	ladderDepth    = 2 * ladderChunk
	// Many short runs in turn share a machine's slow spells more evenly than a few long ones.
	passesPerRepeat = 3
)

// Rung is a schedule that ran on the GPU, beside what the simulator predicts for
// it from costs that were each measured alone. Times are in microseconds per frame.
type Rung struct {
	Name       string  `json:"rung"`
	Size       int     `json:"size"`
	Measured   float64 `json:"measured_us"` // the median of the warm runs
	Predicted  float64 `json:"predicted_us"`
	RateError  float64 `json:"rate_error"` // the predicted rate over the measured one, less 1
	Floor      float64 `json:"floor_us"`   // of the GPU's slowest engine, alone
	FloorShare float64 `json:"floor_share"`
	Bottleneck string  `json:"bottleneck"` // the busiest engine of the median run
	Cold       float64 `json:"cold_us"`
	// SameClusters says that its records are those of the finder on the CPU.
	SameClusters bool `json:"same_clusters"`

	streams.Config `json:"config"`

	Runs             []float64          `json:"runs_us"`
	Engines          []timeline.Load    `json:"engines"`
	PredictedEngines []timeline.Load    `json:"predicted_engines"`
	Timeline         *timeline.Timeline `json:"-"` // of the median run
	Simulated        *timeline.Timeline `json:"-"`
}

// Ladder is what RunLadder measured.
type Ladder struct {
	Rungs []Rung `json:"rows"`
	// Components holds, for each size, every sample of every cost, in microseconds for a batch.
	Components map[int]samples `json:"components"`
	Failures   []string        `json:"failures,omitempty"` // rungs that did not run, or found other clusters
}

// rungs returns the ladder. Each keeps the gains of those before it, except for graphs.
func rungs(frames, batch int) []Rung {
	rung := func(name string, schedule streams.Schedule, chunk, depth int) Rung {
		// The engines have a stream each, so only the ring limits the batches on the GPU.
		return Rung{Name: name, Config: streams.Config{Schedule: schedule, Frames: frames, Batch: batch, Streams: depth, Chunk: chunk, Depth: depth}}
	}
	free := func(name string) Rung { return rung(name, streams.Free, ladderChunk, ladderChunk) }
	serial, rounds, pageable, graphs := rung("serial", streams.Serial, 1, 1), rung("rounds", streams.Rounds, 4, 4), free("free"), free("graphs")
	zeroCopy := rung("zero-copy", streams.ZeroCopy, ladderChunk, ladderDepth)
	serial.Pageable, rounds.Pageable, pageable.Pageable, graphs.Graphs, zeroCopy.Frames = true, true, true, true, zeroCopyFactor*frames
	return []Rung{serial, rounds, pageable, free("pinned"), graphs, rung("overlap", streams.Overlap, ladderChunk, ladderDepth), zeroCopy}
}

// RunLadder runs the finder on the GPU under each schedule, in turn with
// measurements of each cost alone, and predicts the former from the latter.
func RunLadder(ctx context.Context, o Options) (l Ladder, err error) {
	batch := cmp.Or(o.Compute.Batch, ladderBatch)
	if batch > maxLadderBatch {
		return l, fmt.Errorf("the ladder takes batches of up to %d frames, not %d", maxLadderBatch, batch)
	}
	o.Frames = (cmp.Or(o.Frames, ladderBatches*max(batch, ladderBatch)) + batch - 1) / batch * batch
	o.Compute.Device, l.Components = compute.GPU, map[int]samples{}
	_, err = o.onStandard(ctx, func(s *suite) error {
		err := s.measureLinks()
		for i := 0; i < len(o.Sizes) && err == nil; i++ {
			err = l.climb(ctx, newRig(s.pedestal, s.pixels, s.gpu.pinned, o.Sizes[i], batch), batch, o)
		}
		return err
	})
	return l, err
}

func (l *Ladder) climb(ctx context.Context, r *rig, batch int, o Options) (err error) {
	if r.gpu, err = finder.NewDeepGPU(r.rule, r.start, batch, ladderDepth); err != nil {
		return err
	}
	defer r.gpu.Close()
	size := r.rule.Size
	var working []Rung
	want := map[int]digest{} // by frames
	for _, rung := range rungs(o.Frames, r.gpu.Batch) {
		o.Started(fmt.Sprintf("checking %s at size %d", rung.Name, size))
		rung.Size = size
		if err := r.check(ctx, &rung, want); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			l.Failures = append(l.Failures, fmt.Sprintf("%s at size %d: %v", rung.Name, size, err))
		}
		if rung.Cold > 0 {
			working = append(working, rung)
		}
	}

	costs, lines := samples{}, make([][]*timeline.Timeline, len(working))
	graphs := slices.ContainsFunc(working, func(r Rung) bool { return r.Graphs })
	for pass := range passesPerRepeat * o.Repeats {
		o.Started(fmt.Sprintf("size %d, pass %d of %d", size, pass+1, passesPerRepeat*o.Repeats))
		if err := r.probe(ctx, costs, graphs); err != nil {
			return err
		}
		for i, rung := range working {
			// The host's copies vary most, and weigh most, so they are sampled twice.
			if i == len(working)/2 {
				if err := r.probeHost(ctx, costs); err != nil {
					return err
				}
			}
			line, err := r.run(ctx, rung.Config, o.Compute.Trace, nil)
			if err != nil {
				return err
			}
			lines[i] = append(lines[i], line)
			working[i].Runs = append(working[i].Runs, line.Explain().Wall)
		}
	}
	l.Components[size] = costs
	for i := range working {
		working[i].Costs = costs.model(r.gpu.Batch, r.gpu.FrameBytes)
		working[i].Timeline = medianRun(lines[i])
	}
	done, err := sweep.Map(ctx, working, func(ctx context.Context, rung Rung) (Rung, error) { return rung.predict(ctx, o.Compute.Trace) })
	l.Rungs = append(l.Rungs, done...)
	return err
}

// predict completes a rung that has its costs and its timeline.
func (r Rung) predict(ctx context.Context, trace bool) (Rung, error) {
	config := r.Config
	config.Trace = trace
	prediction, err := streams.Run(ctx, config)
	if err != nil {
		return r, err
	}
	x, batch := r.Timeline.Explain(), float64(r.Batch)
	r.Measured, r.Bottleneck, r.Engines = x.Wall, x.Bottleneck, x.Engines
	r.Predicted, r.Simulated, r.PredictedEngines = prediction.Wall, prediction.Timeline, prediction.Timeline.Explain().Engines
	r.Floor = max(r.UploadLatency/batch+float64(r.FrameBytes)/r.UploadRate/1000, r.KernelLatency/batch+r.Kernel,
		r.DownloadLatency/batch+float64(r.ResultBytes)/r.DownloadRate/1000)
	r.RateError, r.FloorShare = r.Measured/r.Predicted-1, r.Floor/r.Measured
	return r, nil
}

// LadderVersion is the version of a ladder's JSON.
const LadderVersion = 1

const maxLadderBytes = 16 << 20

// ReadLadder returns the rungs in the JSON of a ladder.
func ReadLadder(path string) ([]Rung, error) {
	ladder := option.Named("ladder").Of("bench")
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(unicode.UTF8BOM.NewDecoder().Reader(file), maxLadderBytes+1))
	if err != nil {
		return nil, err
	} else if len(text) > maxLadderBytes {
		return nil, fmt.Errorf("%s is past the limit of 16 MiB for the JSON of %w", path, ladder)
	}
	var saved struct {
		Version int    `json:"format_version"`
		Rungs   []Rung `json:"rows"`
	}
	if err := json.Unmarshal(text, &saved); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("line %d: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
		}
		return nil, fmt.Errorf("%s is not the JSON of %w: %w", path, ladder, err)
	}
	if saved.Version > LadderVersion {
		return nil, fmt.Errorf("%s has format version %d, and this Sluice reads %d", path, saved.Version, LadderVersion)
	}
	if len(saved.Rungs) == 0 || saved.Rungs[0].Schedule == "" {
		return nil, fmt.Errorf("%s holds no measured rungs; it must be the JSON of %w", path, ladder)
	}
	for _, rung := range saved.Rungs {
		if err := rung.Check(); err != nil {
			return nil, fmt.Errorf("%s: rung %q at size %d: %w", path, rung.Name, rung.Size, err)
		}
	}
	return saved.Rungs, nil
}
