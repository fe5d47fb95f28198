package bench

import (
	"context"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/eta"
)

func BenchmarkImg(b *testing.B) {
	ctx := context.Background()
	s, _ := newStandard(ctx, Options{Frames: 1024})
	defer s.close()
	o := eta.Options{Shape: s.pedestal.Shape, Zoom: 4}
	t, _ := (&eta.Frames{Source: s.file, Pedestal: s.pedestal}).Learn(ctx, o)
	for b.Loop() {
		m, _ := eta.NewImager(t, o)
		m.Find(ctx, &eta.Frames{Source: repeated(s.holding(s.pixels), 10000), Pedestal: s.pedestal, Options: cluster.Options{Compute: compute.Options{Threads: 1, Device: compute.CPU}}}, nil)
	}
}
