package finder

import (
	"cmp"

	"github.com/sluice-xray/sluice/internal/cuda"
	"github.com/sluice-xray/sluice/internal/offload"
	"github.com/sluice-xray/sluice/internal/unsafeslice"
)

// NewDeepGPU is NewGPU with a ring of any depth, for comparing schedules.
func NewDeepGPU(rule Rule, start State, batch, depth int) (*GPU, error) {
	g, err := newGPU(rule, start, batch, depth, gpuLimits{})
	if err != nil {
		return nil, err
	}
	g.graphs = map[graphKey]cuda.Graph{}
	if err := g.Device.Do(func() (err error) { g.recorder, err = g.Device.NewStream(); return err }); err != nil {
		return nil, cmp.Or(err, g.Close())
	}
	return g, nil
}

// Parts returns what Steps is made of.
func (g *GPU) Parts() offload.Parts { return g.Engine.Parts(g.launch, g.download) }

// Restart readies an idle back end from NewDeepGPU for another run, with the
// gate that it was made with. With graphs, one call launches each batch's kernels.
func (g *GPU) Restart(start State, graphs bool) error {
	g.done, g.replay = 0, graphs
	zeros := make([]byte, 4*len(start.Base))
	put := func(to cuda.Pointer, plane []float32) error { return g.Kernels.Put(to, unsafeslice.Bytes(plane)) }
	return g.Device.Do(func() error {
		return cmp.Or(put(g.shared.base, start.Base), put(g.shared.offset, start.Offset), put(g.shared.variance, start.Variance),
			g.Kernels.Put(g.shared.hitMap, zeros), g.Kernels.Put(g.shared.seen, zeros[:4*g.rule.Shape.Rows*g.rowWords()]), g.Engine.Restart())
	})
}

// graphKey holds all that differs between launches, since a graph fixes their arguments.
type graphKey struct {
	slot          *gpuSlot
	frames, phase int32
}

func (g *GPU) launchGraph(s *gpuSlot) (err error) {
	key := graphKey{s, s.arguments.frames, s.arguments.phase}
	graph, known := g.graphs[key]
	if !known {
		if graph, err = g.Device.Capture(g.recorder, func() error { return g.launchKernels(g.recorder, s) }); err != nil {
			return err
		}
		g.graphs[key] = graph
	}
	return g.Kernels.Replay(graph)
}
