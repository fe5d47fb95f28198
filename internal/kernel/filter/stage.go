package filter

import (
	"cmp"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/offload"
)

// Config is what a Stage does, and how.
type Config struct {
	Chain  Chain
	Launch Launch // empty for Fused
	Depth  int    // of the ring; 0 suits the device
}

// Stage filters 8-bit frames of one shape. It serves any number of runs, one at a time.
type Stage = offload.FrameStage

// Start chooses the device for a source's frames, and prepares it. Defer Close.
func Start(src frame.Source, c Config, o compute.Options) (Stage, error) {
	info, steps := src.Info(), float64(len(c.Chain))
	plan := func(batch, depth int) offload.Plan {
		plan := offload.NewPlan(info, batch, cmp.Or(c.Depth, depth))
		plan.OutBytes = plan.FrameBytes
		return plan
	}
	return offload.Choose(o, offload.Work{Info: info, SIMD: 0.06 * steps, Plain: 1.25 * steps},
		func(batch, threads int) (Stage, error) {
			return newCPU(c.Chain, info.Shape, plan(batch, offload.HostDepth), threads, o.Plain)
		},
		func(batch int) (Stage, error) {
			return newGPU(c.Chain, info.Shape, plan(batch, gpuDepth), cmp.Or(c.Launch, Fused))
		})
}
