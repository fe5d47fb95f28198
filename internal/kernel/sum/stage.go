package sum

import (
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

// Config is what a Stage adds.
type Config struct {
	Rule
	// There may be Most groups, and room for the Expected ones is checked at once.
	Most, Expected int
	// Masked pixels lack nothing, whatever marks they have.
	Masked []frame.Span
	// Each gets every batch, and calls the stage's Add.
	Each offload.Part
	// OnHost says that Each reads the pixels, so that they cannot stay on a GPU.
	OnHost bool
}

// Stage adds the frames of one run as they are.
type Stage interface {
	offload.Stage
	Planes
}

// Start chooses the device for a source's frames, and prepares it. Defer Close.
//
// A core adds frames as fast as it could hand them to a GPU, so only frames that are there already repay one.
func Start(src frame.Source, c Config, o compute.Options) (Stage, error) {
	info, resident := src.Info(), !c.OnHost && pipeline.IsResident(src)
	return offload.Choose(o, offload.Work{Info: info, Resident: resident, Light: true},
		func(batch, threads int) (Stage, error) {
			batch = min(batch, pipeline.CachedBatch(info, o, pipeline.Readers()))
			plan := offload.NewPlan(info, batch, pipeline.Spread(info, batch, offload.HostDepth))
			if o.Threads > 0 {
				plan.Readers = threads
			}
			return cpu{offload.NewReaders(plan, offload.Kernels(o.Plain)), OnHost(c, o.Plain), c.Each}, nil
		},
		func(batch int) (Stage, error) {
			plan := offload.NewPlan(info, batch, offload.Depth)
			plan.Resident = resident
			return newGPU(c, plan)
		})
}

type cpu struct {
	*offload.Host
	Planes
	each offload.Part
}

func (c cpu) Steps() []pipeline.Step { return []pipeline.Step{{Do: c.each}} }
