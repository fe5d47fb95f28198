// Package followtest makes runs that take the self-correcting pedestal down all its paths.
package followtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
)

// Scene is a pedestal and some frames.
type Scene struct {
	follow.Start
	Source frame.Source
	Step   float64 // of the ADC, if the frames are calibrated
}

func (s Scene) String() string {
	info := s.Source.Info()
	return fmt.Sprintf("%d frames of %v %s %s in groups of %+v", info.Frames, info.Shape, info.Type, info.Detector, s.Groups)
}

// Run returns a new run of the scene, which appends its frames to log.
func (s Scene) Run(log *[]follow.Frame) *follow.Run {
	return &follow.Run{State: follow.NewState(s.Source.Info(), s.Start), Log: func(f follow.Frame) { *log = append(*log, f) }}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// pixel is what is wrong with one.
type pixel struct {
	flickers, jumps float64 // the chance in each frame
	lit             float64 // likewise, of a photon that it shares with the next pixel
	rate, offset    float64
}

// Random mixes every kind of trouble. It has calibrated frames only if they are allowed.
func Random(r *rand.Rand, shape frame.Shape, frames int, calibrated bool) Scene {
	noise, masked := pick(r, 17.5, 17.5, 17.5, 2, 0.3, 130), pick(r, 0, 0, 0.02, 0.6)
	s := Scene{Start: follow.Start{Frames: pick(r, 10, 1000), Samples: pick(r, 2, 1000, 1000), KeepHot: r.IntN(4) == 0}}
	block := frame.Shape{Rows: 1 + r.IntN(shape.Rows), Cols: 1 + r.IntN(shape.Cols)}
	s.Groups.Shape = pick(r, frame.Shape{}, frame.Shape{}, frame.Shape{Rows: 1, Cols: shape.Cols}, frame.Shape{Rows: shape.Rows, Cols: 1}, block, block)
	if s.Groups.Shape == block {
		s.Groups.Origin.X, s.Groups.Origin.Y = r.IntN(block.Cols), r.IntN(block.Rows)
	} else if s.Groups == (commonmode.Tiling{}) {
		s.Wander = pick(r, 0, noise/10)
	}
	pixels := make([]pixel, shape.Pixels())
	for i := range pixels {
		s.Level, s.Noise = append(s.Level, 4000+1200*r.Float64()), append(s.Noise, noise*(0.8+0.4*r.Float64()))
		if r.Float64() < masked {
			s.Level[i] = math.NaN()
		}
		if pixels[i].rate = 0.001 * noise * r.NormFloat64(); r.IntN(20) == 0 {
			pixels[i] = pick(r, pixel{flickers: 0.3}, pixel{flickers: 1}, pixel{jumps: 0.01}, pixel{lit: 0.4}, pixel{offset: 5 * noise * r.NormFloat64()})
		}
	}

	tiling := s.Groups.Within(shape)
	down, across := tiling.Indices(shape)
	shifts, raw := make([]float64, tiling.Count(shape)), make([]uint16, 0, frames*len(pixels))
	flux, absent, wander, offset := pick(r, 0, 0.015, 0.015, 0.08), pick(r, 0, 0, 0.003), pick(r, 0, noise, 3*noise), 0.0
	for f := range frames {
		offset += pick(r, 0.02, 0.02, -0.05) * noise
		if r.IntN(100) == 0 {
			offset = pick(r, 0, 300, -300, 9000.0)
		}
		for g := range shifts {
			shifts[g] = offset + wander*r.NormFloat64()
		}
		spill, bright := 0.0, r.IntN(30) == 0 || f/follow.Epoch == 2 && flux == 0.08
		for i := range pixels {
			p := &pixels[i]
			if r.Float64() < p.jumps {
				p.offset = 20*noise - p.offset
			}
			value := s.Level[i] + p.offset + p.rate*float64(f) + shifts[down[i/shape.Cols]+across[i%shape.Cols]] + s.Noise[i]*r.NormFloat64() + spill
			if spill = 0; r.Float64() < flux+p.lit || bright {
				value, spill = value+60*noise*r.Float64(), 10*noise*r.Float64()
			}
			if r.Float64() < p.flickers {
				value += 30 * noise
			}
			if math.IsNaN(value) || r.Float64() < absent {
				value = pick[float64](r, frame.Absent, 0xFFFE, 0xC000, 0x4000, 0x3FFF, 0x3FFF, 0)
			}
			raw = append(raw, uint16(min(max(value, 0), frame.Absent)))
		}
		for i := pick(r, 0, r.IntN(len(pixels))); f%37 == 36 && i < len(pixels); i++ {
			raw[f*len(pixels)+i] = frame.Absent
		}
	}
	s.Source, _ = frame.FromMemory(shape, raw)
	if s.Source = frame.WithDetector(s.Source, pick(r, "", frame.Jungfrau)); calibrated && r.IntN(4) == 0 {
		s.calibrate(r, raw)
	}
	return s
}

func (s *Scene) calibrate(r *rand.Rand, raw []uint16) {
	s.Step = pick(r, 1, 1.0/41)
	s.Wander *= s.Step
	for i := range s.Level {
		s.Level[i], s.Noise[i] = (s.Level[i]-4000)*s.Step, s.Noise[i]*s.Step
	}
	floats := make([]float32, len(raw))
	for i, value := range raw {
		if floats[i] = float32((float64(value) - 4000) * s.Step); value == frame.Absent {
			floats[i] = float32(pick(r, math.NaN(), math.Inf(1), math.Inf(-1), -2e12, 1e12, math.Copysign(0, -1)))
		}
	}
	s.Source, _ = frame.FromMemory(s.Source.Info().Shape, floats)
}

// RunOnOneThread runs a job without the pipeline. compute-sanitizer's racecheck can
// hang when one thread waits for an event while another launches.
func RunOnOneThread(job pipeline.Job) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	info := job.Source.Info()
	ring := frame.NewBatch(info, job.Options.Batch)
	for first := 0; first < info.Frames; first += ring.Len() {
		slot := &pipeline.Slot{First: first, Frames: ring.Slice(0, min(ring.Len(), info.Frames-first))}
		err := job.Source.Read(first, slot.Frames)
		if job.Ring.Packed != nil {
			slot.Packed = job.Ring.Packed[0]
			slot.Packed.Reset(slot.Frames.Len())
			slot.Packed.Pack(0, unsafeslice.As[uint16](slot.Frames.Pixels), 0, slot.Frames.Len()*slot.Packed.Blocks())
		}
		for i := 0; err == nil && i < len(job.Steps); i++ {
			err = job.Steps[i].Do(slot)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
