package finder

import (
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
)

// NewDeepGPU returns the GPU back end with a ring of any depth, for comparing schedules. Its
// frames and clusters cross the link as they are.
func NewDeepGPU(rule Rule, start State, batch, depth int) (*GPU, error) {
	g, err := newGPU(rule, start, nil, offload.Plan{Batch: batch, Depth: depth}, false, gpuLimits{})
	if err != nil {
		return nil, err
	}
	g.graphs = map[graphKey]cuda.Graph{}
	if err := g.Device.Do(func() (err error) { g.recorder, err = g.Device.NewStream(); return err }); err != nil {
		_ = g.Close()
		return nil, err
	}
	return g, nil
}

// Parts returns what Steps is made of.
func (g *GPU) Parts() offload.Parts { return g.Engine.Parts(g.launch, g.download) }

// Restart readies an idle back end from NewDeepGPU for another run. With graphs,
// one call launches each batch's kernels. Only the run's clusters start anew, not
// its hit map or its count of stale pixels.
func (g *GPU) Restart(start State, graphs bool) error {
	g.replay, g.done = graphs, 0
	if g.shared.now.base > g.shared.spare.base {
		g.shared.now, g.shared.spare = g.shared.spare, g.shared.now // so that every run needs the same graphs
	}
	if err := g.copyState(start, func(host []byte, device cuda.Pointer) error { return g.Kernels.Put(device, host) }); err != nil {
		return err
	}
	return g.Device.Do(g.Engine.Restart)
}

// graphKey holds all that differs between launches, since a graph fixes their arguments.
type graphKey struct {
	slot          *gpuSlot
	frames, phase int32
	now           gpuPlanes
}

func (g *GPU) launchGraph(s *gpuSlot) (err error) {
	key := graphKey{s, s.arguments.frames, s.arguments.phase, s.arguments.now}
	graph, known := g.graphs[key]
	if !known {
		if graph, err = g.Device.Capture(g.recorder, func() error { return g.launchKernels(g.recorder, s) }); err != nil {
			return err
		}
		g.graphs[key] = graph
	}
	return g.Kernels.Replay(graph)
}
