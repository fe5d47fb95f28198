package cluster_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/pedestal"
)

func TestFullGPUIsAClearErrorAndLeaksNothing(t *testing.T) {
	testenv.NeedGPU(t)
	data := constant(frame.Shape{Rows: 1024, Cols: 1024}, 60, 100)
	run := func() error {
		_, err := cluster.Find(t.Context(), data.source(), flatPedestal(data.shape, 100, 1), discard, cluster.Options{Compute: compute.Options{Device: compute.GPU}})
		return err
	}
	if err := run(); err != nil {
		t.Fatal(err)
	}
	hog := must(cuda.Open())
	defer hog.Close()
	if err := hog.Do(func() error {
		left := must(hog.FreeBytes())
		must(hog.Alloc(left - 128<<20))
		left = must(hog.FreeBytes())
		if err := run(); !errors.Is(err, compute.ErrGPUMemory) || !strings.Contains(option.Flags.Text(err), "--batch") {
			t.Errorf("got %v", err)
		}
		if now := must(hog.FreeBytes()); now < left {
			t.Errorf("%d bytes were free before the failure, and %d after", left, now)
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
}

// The sink is slow on one device, which it tells by the size of the batches.
func TestAutoChangesDeviceWithoutChangingAByte(t *testing.T) {
	testenv.NeedGPU(t)
	run := smallRun(16, 16)
	start, _ := measure(t, load(run.Darks(200)), pedestal.Options{})
	data := load(run.Data(1001)).source()
	src := must(frame.Concat(data, slices.Repeat([]frame.Source{data}, 400)...))
	search := func(device compute.Device, pause func(frames int) time.Duration) (*cluster.Summary, []byte) {
		hash := sha256.New()
		summary := must(cluster.Find(t.Context(), src, start, cluster.SinkFunc(func(b *cluster.Batch) error {
			time.Sleep(pause(b.Len()))
			_, err := hash.Write(b.Bytes())
			return err
		}), cluster.Options{RecoverAfter: 7, Compute: compute.Options{Device: device}}))
		return summary, hash.Sum(nil)
	}
	want, wantHash := search(compute.CPU, func(int) time.Duration { return 0 })
	for last, onGPU := range map[compute.Device]time.Duration{compute.GPU: 0, compute.CPU: 50 * time.Millisecond} {
		tried := false
		got, hash := search(compute.Auto, func(frames int) time.Duration {
			if frames > want.Backend.Batch {
				tried = true
				return onGPU
			} else if tried {
				return 0
			}
			return 10 * time.Millisecond
		})
		if !tried || got.Backend.Device != last {
			t.Errorf("the run ended on %v: %s", got.Backend, got.Backend.Reason)
		}
		if !bytes.Equal(hash, wantHash) || got.Totals != want.Totals || !slices.Equal(got.Hits, want.Hits) || !slices.Equal(got.Pedestal.Mean, want.Pedestal.Mean) {
			t.Errorf("ending on the %s gave %+v, and the CPU alone %+v", last, got.Totals, want.Totals)
		}
	}
}
