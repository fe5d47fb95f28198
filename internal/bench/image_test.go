package bench

import (
	"context"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/pedestal"
)

func BenchmarkImg(b *testing.B) {
	ctx := context.Background()
	f := must(format.OpenFrames("/tmp/me/std/data_master_0.json", format.FrameOptions{}))
	all := frame.NewBatch(f.Info(), 1000)
	f.Read(0, all)
	p, _, _ := pedestal.Measure(ctx, must(format.OpenFrames("/tmp/me/std/dark_master_0.json", format.FrameOptions{})), pedestal.Options{})
	src := inMemory(p.Shape, unsafeslice.As[uint16](all.Pixels))
	o := eta.Options{Shape: p.Shape, Zoom: 4}
	t, _ := (&eta.Frames{Source: f, Pedestal: p}).Learn(ctx, o)
	var ts []float64
	for b.Loop() {
		for range 10 {
			m, _ := eta.NewImager(t, o)
			s, _ := m.Find(ctx, &eta.Frames{Source: src, Pedestal: p, Options: cluster.Options{Compute: compute.Options{Threads: 1, Device: compute.CPU}}}, nil)
			ts = append(ts, s.Timeline.Wall.Seconds()*1000)
		}
	}
	b.ReportMetric(slices.Min(ts), "us")
}
