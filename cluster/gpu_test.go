package cluster_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/clustertest"
)

func TestFullGPUIsAClearErrorAndLeaksNothing(t *testing.T) {
	testenv.NeedGPU(t)
	data := constant(frame.Shape{Rows: 1024, Cols: 1024}, 60, 100)
	run := func() error {
		_, err := cluster.Find(t.Context(), data.source(), clustertest.FlatPedestal(data.shape, 100, 1), discard, cluster.Options{Compute: compute.Options{Device: compute.GPU}})
		return err
	}
	testenv.Check(t, run())
	hog := testenv.Must(cuda.Open())
	defer hog.Close()
	if err := hog.Do(func() error {
		left := testenv.Must(hog.FreeBytes())
		testenv.Must(hog.Alloc(left - 128<<20))
		left = testenv.Must(hog.FreeBytes())
		if err := run(); !errors.Is(err, compute.ErrGPUMemory) || !strings.Contains(option.Flags.Text(err), "--batch") {
			t.Errorf("got %v", err)
		}
		if now := testenv.Must(hog.FreeBytes()); now < left {
			t.Errorf("%d bytes were free before the failure, and %d after", left, now)
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
}

func TestAutoTakesTheGPUForALongRunOnly(t *testing.T) {
	testenv.NeedGPU(t)
	data := constant(frame.Shape{Rows: 400, Cols: 400}, 100, 100)
	for copies, want := range map[int]compute.Device{0: compute.CPU, 300: compute.GPU} {
		src := testenv.Must(frame.Concat(data.source(), slices.Repeat([]frame.Source{data.source()}, copies)...))
		got := testenv.Must(cluster.Find(t.Context(), src, clustertest.FlatPedestal(data.shape, 100, 1), discard, cluster.Options{})).Backend
		if got.Device != want {
			t.Errorf("%d frames ran on %v: %s", src.Info().Frames, got, got.Reason)
		}
	}
}
