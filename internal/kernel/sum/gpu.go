package sum

import (
	"cmp"
	_ "embed"
	"fmt"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

//go:embed add.ptx
var ptx []byte

const blockThreads, launchFrames = 256, 256 // THREADS and MOST_FRAMES in add.cu

// gpuArguments mirrors Arguments in add.cu.
type gpuArguments struct {
	values         cuda.Pointer
	pixels, frames uint32
	planes         [launchFrames]cuda.Pointer
}

// gpu is the CUDA back end. It takes no Quantum.
type gpu struct {
	*offload.Engine
	Config
	kernel     cuda.Kernel
	planes     []cuda.Pointer
	slab       cuda.Pointer
	left, made int          // planes in the slab, and in use
	arguments  gpuArguments // a launch copies them
	launch     cuda.Arguments
}

func newGPU(c Config, plan offload.Plan) (*gpu, error) {
	g := &gpu{Config: c, arguments: gpuArguments{pixels: uint32(c.Pixels)}}
	g.launch = cuda.ArgumentsAt(&g.arguments)
	var tooMany error
	_, err := offload.Start(plan, func(s *offload.Setup) {
		g.Engine, g.kernel = s.Engine, s.Kernel(ptx, "add_"+string(c.Type), blockThreads)
		s.Do(func() error {
			free, err := s.Device.FreeBytes()
			if err == nil && c.Expected > free/(8*c.Words()) {
				tooMany = g.refusal(c.Expected, compute.ErrGPUMemory)
			}
			return cmp.Or(err, tooMany)
		})
	})
	return g, cmp.Or(tooMany, err)
}

func (g *gpu) refusal(groups int, cause error) error {
	return fmt.Errorf("%w; the sums of %s need %s of it, so give %w", cause, words.Count(groups, "group"), hostmem.Size(8*g.Words()*groups), option.With("device", "cpu"))
}

func (g *gpu) Steps() []pipeline.Step { return g.Engine.Steps(g.Each, nil) }

// Add is called inside Device.Do.
func (g *gpu) Add(batch *pipeline.Slot, _ []byte, indices []int) (err error) {
	for a, first := &g.arguments, 0; first < len(indices); first += launchFrames {
		part := indices[first:min(first+launchFrames, len(indices))]
		a.values, a.frames = g.Frames(batch)+cuda.Pointer(first*g.FrameBytes), uint32(len(part))
		for i, index := range part {
			if a.planes[i], err = g.plane(index); err != nil {
				return err
			}
		}
		if err := g.Kernels.Launch(g.kernel, (g.Pixels+blockThreads-1)/blockThreads, g.launch); err != nil {
			return err
		}
	}
	return nil
}

func (g *gpu) plane(index int) (_ cuda.Pointer, err error) {
	if index < 0 {
		return 0, nil
	} else if index >= len(g.planes) {
		g.planes = append(g.planes, make([]cuda.Pointer, index+1-len(g.planes))...)
	}
	if bytes := 8 * g.Words(); g.planes[index] == 0 {
		if g.left == 0 {
			g.left = g.slabPlanes(g.made, g.Most)
			if g.slab, err = g.Device.Alloc(g.left * bytes); err != nil {
				return 0, g.refusal(g.made+g.left, err)
			}
		}
		g.planes[index], g.slab, g.left, g.made = g.slab, g.slab+cuda.Pointer(bytes), g.left-1, g.made+1
	}
	return g.planes[index], nil
}

func (g *gpu) Read(index int, _ bool) ([]int64, error) {
	if index >= len(g.planes) || g.planes[index] == 0 {
		return nil, nil
	}
	plane := hostmem.Large[int64](g.Words())
	return plane, g.Device.Do(func() error { return g.Kernels.Get(unsafeslice.Bytes(plane), g.planes[index]) })
}
