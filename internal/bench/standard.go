package bench

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

const (
	// distinctFrames of the standard run are 328 MB, more than any cache holds.
	distinctFrames = 1024
	// leastDarks give a large sensor's noise well enough, and are made in seconds.
	leastDarks = 200
)

func (o Options) shape() frame.Shape { return cmp.Or(o.Shape, synth.Standard().Shape) }

// scaled returns the frames that are as much work as so many standard ones. Small frames are not more.
func (o Options) scaled(frames int) int {
	return max(1, min(frames, frames*synth.Standard().Shape.Pixels()/o.shape().Pixels()))
}

// frames returns the length of a run, for which so many standard frames are the default.
func (o Options) frames(usual int) int { return cmp.Or(o.Frames, o.scaled(usual)) }

// standard is the standard run, on disk and in memory.
type standard struct {
	dir      string
	file     frame.Source
	pixels   []byte
	pedestal *pedestal.Pedestal
}

// newStandard needs its result closed even if it fails.
func newStandard(ctx context.Context, o Options) (s *standard, err error) {
	s = &standard{}
	if s.dir, err = os.MkdirTemp(o.Dir, "sluice-bench-"); err != nil {
		return s, err
	}
	run := synth.Standard().Resized(o.shape())
	frames := min(o.frames(distinctFrames), o.scaled(distinctFrames))
	files, err := run.Write(ctx, s.dir, synth.WriteOptions{Frames: frames})
	if err != nil {
		return s, err
	}
	if s.file, err = format.OpenFrames(files.Data, format.FrameOptions{}); err != nil {
		return s, err
	}
	all := frame.NewBatch(s.file.Info(), frames)
	if err := s.file.Read(0, all); err != nil {
		return s, err
	}
	s.pixels = all.Pixels
	darks, err := run.Darks(max(leastDarks, min(o.scaled(pedestal.DefaultSamples), pedestal.DefaultSamples)))
	if err != nil {
		return s, err
	}
	s.pedestal, _, err = pedestal.Measure(ctx, darks, pedestal.Options{})
	return s, err
}

func (s *standard) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
	_ = os.RemoveAll(s.dir)
}

// holding returns frames like the run's that lie in pixels.
func (s *standard) holding(pixels []byte) frame.Source {
	return inMemory(s.pedestal.Shape, unsafeslice.As[uint16](pixels))
}

// clusters returns those of the whole run.
func (s *standard) clusters(ctx context.Context, size int) (all kept, err error) {
	_, err = cluster.Find(ctx, s.file, s.pedestal, &all, cluster.Options{Size: size, Compute: compute.Options{Device: compute.CPU}})
	return all, err
}

// kept is a sink that copies clusters to new memory, as a program that holds them would.
type kept []*cluster.Batch

func (k *kept) Write(b *cluster.Batch) error {
	*k = append(*k, b.Clone())
	return nil
}

// dropped leaves them in the ring.
var dropped = cluster.SinkFunc(func(*cluster.Batch) error { return nil })

// repeated returns src over and over, for so many frames.
func repeated(src frame.Source, frames int) frame.Source {
	all := must(frame.Concat(src, slices.Repeat([]frame.Source{src}, (frames-1)/src.Info().Frames)...))
	return must(frame.Slice(all, 0, frames))
}

func inMemory[T frame.Value](shape frame.Shape, values []T) frame.Source {
	return must(frame.FromMemory(shape, values))
}

// must is for the benchmark's own frames, whose shapes and counts always agree.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
