package live

import (
	"bytes"
	"testing"
	"time"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func checkLiveClusters(t *testing.T, device compute.Device, gpu *cuda.Device) {
	run := synth.Standard()
	run.Shape, run.Photons = frame.Shape{Rows: 64, Cols: 96}, 40
	start, _, err := pedestal.Measure(t.Context(), must(run.Darks(100)), pedestal.Options{})
	if err != nil {
		t.Fatal(err)
	}
	find := func(src frame.Source, o compute.Options) (all []byte) {
		must(cluster.Find(t.Context(), src, start, cluster.SinkFunc(func(b *cluster.Batch) error {
			all = append(all, b.Bytes()...)
			return nil
		}), cluster.Options{Compute: o}))
		return all
	}
	data := must(run.Data(300))
	want := find(data, compute.Options{Device: compute.CPU})
	for _, batch := range []int{0, 1, 7} {
		r := newRig(t, 2, small, Options{Buffer: 8 << 20, Latency: time.Millisecond, GPU: gpu})
		go func() { _ = (&Replay{Ports: r.publishers, Rate: 5000}).Send(t.Context(), data) }()
		a := <-r.Acquisitions()
		if got := find(a, compute.Options{Device: device, Batch: batch, Threads: 2}); !bytes.Equal(got, want) || len(want) < 300*20*40 {
			t.Errorf("batches of %d: %d bytes of live clusters differ from the %d offline; %+v", batch, len(got), len(want), a.Summary().Counts)
		}
		if gpu != nil && !cuda.IsPinned(r.buffer.current.memory) {
			t.Error("the buffer is not pinned, so frames are copied on their way to the GPU")
		}
	}
}

func TestExactLiveClustersEqualOffline(t *testing.T) { checkLiveClusters(t, compute.CPU, nil) }

func TestExactLiveClustersEqualOfflineOnGPU(t *testing.T) {
	testenv.NeedGPU(t)
	gpu := must(cuda.Open())
	t.Cleanup(func() { _ = gpu.Close() })
	checkLiveClusters(t, compute.GPU, gpu)
}
