package finder

import (
	"cmp"

	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
)

// copyState calls move with each plane of a state, and its place on the GPU.
func (g *GPU) copyState(s State, move func(host []byte, device cuda.Pointer) error) error {
	return g.Device.Do(func() error {
		a, floats := &g.shared, unsafeslice.Bytes[float32]
		err := cmp.Or(move(floats(s.Base), a.now.base), move(floats(s.Offset), a.now.offset), move(floats(s.Variance), a.now.variance),
			move(unsafeslice.Bytes(s.Hits), a.hitMap), move(s.Seen, a.seen))
		if a.gate != 0 {
			err = cmp.Or(err, move(floats(s.Gate), a.gate))
		}
		return err
	})
}

// Load makes the idle back end go on from a state, which has a Gate if its first had.
func (g *GPU) Load(s State) error {
	if g.done = s.Frames; s.Hits == nil {
		s.Hits, s.Seen = hostmem.Large[uint32](len(s.Base)), hostmem.Large[byte](len(s.Base))
	}
	return g.copyState(s, func(host []byte, device cuda.Pointer) error { return g.Kernels.Put(device, host) })
}

// State implements Stage.
func (g *GPU) State() (State, error) {
	pixels := g.rule.Shape.Pixels()
	plane := func() []float32 { return hostmem.Large[float32](pixels) }
	s := State{Base: plane(), Offset: plane(), Variance: plane(), Frames: g.done, Hits: hostmem.Large[uint32](pixels), Seen: hostmem.Large[byte](pixels)}
	if g.shared.gate != 0 {
		s.Gate = plane()
	}
	return s, g.copyState(s, g.Kernels.Get)
}
