package finder

import (
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
)

// copyState calls move with each plane of a state, and its place on the GPU.
func (g *GPU) copyState(s State, move func(host []byte, device cuda.Pointer) error) error {
	a, floats := &g.shared, unsafeslice.Bytes[float32]
	return g.Device.Do(func() error {
		for device, host := range map[cuda.Pointer][]byte{a.now.base: floats(s.Base), a.now.offset: floats(s.Offset),
			a.now.variance: floats(s.Variance), a.gate: floats(s.Gate), a.hitMap: unsafeslice.Bytes(s.Hits)} {
			if len(host) == 0 {
				continue
			}
			if err := move(host, device); err != nil {
				return err
			}
		}
		return nil
	})
}

// State implements Stage.
func (g *GPU) State() (State, error) {
	pixels := g.rule.Shape.Pixels()
	plane := func() []float32 { return hostmem.Large[float32](pixels) }
	s := State{Base: plane(), Offset: plane(), Variance: plane(), Hits: hostmem.Large[uint32](pixels)}
	if g.shared.gate != 0 {
		s.Gate = plane()
	}
	return s, g.copyState(s, g.Kernels.Get)
}
