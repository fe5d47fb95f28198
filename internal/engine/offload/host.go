package offload

import (
	"cmp"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

// HostDepth gives a slot each to reading, computing and writing, and one spare.
const HostDepth = 4

// Host is a stage's share of the CPU.
type Host struct {
	Plan
	description
	Team    *parallel.Team
	outputs [][]byte // by slot
}

// NewHost starts the threads of a stage. Kernels is as in compute.Backend.
func NewHost(plan Plan, threads int, kernels string) *Host {
	h := &Host{Plan: plan, Team: parallel.NewTeam(threads)}
	h.backend = compute.Backend{Device: compute.CPU, Kernels: kernels, Threads: threads, Batch: plan.Batch}
	for range plan.Depth {
		h.outputs = append(h.outputs, unsafeslice.Aligned[byte](plan.Batch*plan.OutBytes))
	}
	return h
}

// NewReaders returns the Host of a stage that shares its work among the pipeline's readers.
func NewReaders(plan Plan, kernels string) *Host {
	h := NewHost(plan, 1, kernels)
	h.backend.Threads = cmp.Or(plan.Readers, pipeline.Readers())
	return h
}

// Kernels names those of a stage that has plain Go and AVX2.
func Kernels(plain bool) string {
	if plain || !simd.AVX2 {
		return "go"
	}
	return "avx2"
}

// Ring implements Stage.
func (h *Host) Ring() pipeline.Ring {
	return pipeline.Ring{Batch: h.Batch, Depth: h.Depth, Readers: h.Readers}
}

// OnTeam returns the part in which every thread works on the batch.
func (h *Host) OnTeam(work func(member int, batch *pipeline.Slot)) Part {
	var current *pipeline.Slot
	bound := func(member int) { work(member, current) } // once, so that a batch allocates nothing
	return func(batch *pipeline.Slot) error {
		current = batch
		h.Team.Run(bound)
		return nil
	}
}

// Output implements FrameStage.
func (h *Host) Output(batch *pipeline.Slot) []byte {
	return h.outputs[batch.Index][:batch.Frames.Len()*h.OutBytes]
}

// Close implements Stage.
func (h *Host) Close() error {
	h.Team.Close()
	return nil
}
