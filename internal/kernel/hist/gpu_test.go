package hist_test

import (
	"context"
	"errors"
	"reflect"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

// Unlike random values, a detector's frames are packed on their way to the GPU.
func TestPackedAndResidentFramesGiveTheSameCounts(t *testing.T) {
	testenv.NeedGPU(t)
	run := synth.Standard().Resized(frame.Shape{Rows: 70, Cols: 131})
	data := testenv.Must(run.Data(100))
	start, _, err := pedestal.Measure(t.Context(), testenv.Must(run.Darks(100)), pedestal.Options{})
	testenv.Check(t, err)
	for _, o := range []hist.Options{{Axis: hist.Axis{Bins: 200, Lo: 4000, Hi: 6000}}, {Axis: hist.Axis{Bins: 200, Lo: -200, Hi: 1300}, Pedestal: start}} {
		fill := func(src frame.Source, device compute.Device) *hist.Histogram {
			o.Compute = compute.Options{Device: device, Batch: 17}
			f := testenv.Must(hist.NewFiller(src, o))
			defer f.Close()
			testenv.Must(f.Fill(t.Context(), src))
			return testenv.Must(f.Histogram())
		}
		want := fill(data, compute.CPU)
		for name, src := range map[string]frame.Source{"packed": data, "resident": testenv.OnGPU(t, data)} {
			if !reflect.DeepEqual(fill(src, compute.GPU), want) {
				t.Errorf("%s frames give other counts, with %+v", name, o.Axis)
			}
		}
	}
}

func TestAFillerGoesOnAfterAStopAndWithAnyKindOfSource(t *testing.T) {
	testenv.NeedGPU(t)
	run := synth.Standard().Resized(frame.Shape{Rows: 70, Cols: 131})
	data, darks := testenv.Must(run.Data(600)), testenv.Must(run.Darks(100))
	resident := testenv.OnGPU(t, data)
	for name, first := range map[string]frame.Source{"packed": data, "resident": resident} {
		ctx, stop := context.WithCancel(t.Context())
		o := hist.Options{Axis: hist.Axis{Bins: 200, Lo: 4000, Hi: 6000}, Compute: compute.Options{Device: compute.GPU, Batch: 40, Progress: func(int) { stop() }}}
		got := testenv.Must(hist.NewFiller(first, o))
		defer got.Close()
		if _, err := got.Fill(ctx, first); !errors.Is(err, context.Canceled) {
			t.Fatalf("a stopped Fill of %s frames gave %v", name, err)
		}
		testenv.Must(got.Fill(t.Context(), darks))
		testenv.Must(got.Fill(t.Context(), resident))
		histogram := testenv.Must(got.Histogram())

		o.Compute = compute.Options{Device: compute.CPU}
		want := testenv.Must(hist.NewFiller(data, o))
		defer want.Close()
		counted := int(histogram.Frames) - darks.Info().Frames - data.Info().Frames
		testenv.Must(want.Fill(t.Context(), testenv.Must(frame.Concat(testenv.Must(frame.Slice(data, 0, counted)), darks, data))))
		if !reflect.DeepEqual(histogram, testenv.Must(want.Histogram())) {
			t.Errorf("after %d %s frames, the counts differ", counted, name)
		}
	}
}
