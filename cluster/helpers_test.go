package cluster_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

// onEveryBackend runs a test in plain Go, with SIMD and on the GPU.
func onEveryBackend(t *testing.T, test func(*testing.T, compute.Options)) {
	t.Run("go", func(t *testing.T) { test(t, compute.Options{Device: compute.CPU, Plain: true, Threads: 1}) })
	t.Run("simd", func(t *testing.T) { test(t, compute.Options{Device: compute.CPU, Threads: 2, Batch: 7}) })
	t.Run("gpu", func(t *testing.T) {
		testenv.NeedGPU(t)
		test(t, compute.Options{Device: compute.GPU})
	})
}

// stack is frames in memory that a test can spoil.
type stack struct {
	shape  frame.Shape
	pixels []uint16
}

func load(src frame.Source, err error) stack {
	return stack{testenv.Must(src, err).Info().Shape, unsafeslice.As[uint16](testenv.ReadAll(src).Pixels)}
}

func constant(shape frame.Shape, frames int, value uint16) stack {
	return stack{shape, slices.Repeat([]uint16{value}, frames*shape.Pixels())}
}

func (s stack) frames() int            { return len(s.pixels) / s.shape.Pixels() }
func (s stack) frame(f int) []uint16   { return s.pixels[f*s.shape.Pixels():][:s.shape.Pixels()] }
func (s stack) at(f, x, y int) *uint16 { return &s.frame(f)[y*s.shape.Cols+x] }
func (s stack) source() frame.Source   { return testenv.Must(frame.FromMemory(s.shape, s.pixels)) }
func (s stack) clone() stack           { return stack{s.shape, slices.Clone(s.pixels)} }
func smallRun(rows, cols int) synth.Run {
	return synth.Standard().Resized(frame.Shape{Rows: rows, Cols: cols})
}

func measure(t testing.TB, darks stack, o pedestal.Options) (*pedestal.Pedestal, *pedestal.Summary) {
	t.Helper()
	p, summary, err := pedestal.Measure(t.Context(), darks.source(), o)
	testenv.Check(t, err)
	return p, summary
}

type found struct {
	*cluster.Summary
	frames []cluster.Frame
	bytes  []byte
}

func find(t *testing.T, src frame.Source, p *pedestal.Pedestal, o cluster.Options) (f found) {
	t.Helper()
	summary, err := cluster.Find(t.Context(), src, p, cluster.SinkFunc(func(b *cluster.Batch) error {
		b = b.Clone()
		for i := range b.Len() {
			f.frames = append(f.frames, b.Frame(i))
		}
		f.bytes = append(f.bytes, b.Bytes()...)
		return nil
	}), o)
	testenv.Check(t, err)
	f.Summary = summary
	return f
}

// count returns the clusters in frames [first, end).
func (f found) count(first, end int) (clusters float64) {
	for _, frame := range f.frames[first:end] {
		clusters += float64(frame.Len())
	}
	return clusters
}

func requireWarning(t *testing.T, warnings []error, text string) {
	t.Helper()
	if !strings.Contains(testenv.Said(warnings...), text) {
		t.Errorf("no warning has %q: %q", text, warnings)
	}
}
