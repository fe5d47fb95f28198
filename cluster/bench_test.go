package cluster_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

// BenchmarkFind measures one frame of the standard run on one CPU thread.
func BenchmarkFind(b *testing.B) {
	run := synth.Standard()
	darks, data := load(run.Darks(200)), load(run.Data(256))
	for _, c := range []struct {
		size       int
		commonMode string
		plain      bool
		threshold  cluster.Threshold
	}{{3, "", false, cluster.Auto}, {3, "", false, cluster.Track}, {5, "", false, cluster.Auto}, {7, "", false, cluster.Auto}, {9, "", false, cluster.Auto},
		{3, "row", false, cluster.Auto}, {3, "column", false, cluster.Auto}, {3, "200x25", false, cluster.Auto}, {3, "", true, cluster.Auto}} {
		p, _ := measure(b, darks, pedestal.Options{CommonMode: c.commonMode})
		b.Run(fmt.Sprintf("size=%d,common=%s,plain=%t,%s", c.size, c.commonMode, c.plain, c.threshold), func(b *testing.B) {
			src := testenv.Must(frame.Concat(data.source(), slices.Repeat([]frame.Source{data.source()}, b.N/data.frames())...))
			o := cluster.Options{Size: c.size, Threshold: c.threshold, Compute: compute.Options{Device: compute.CPU, Threads: 1, Plain: c.plain}}
			b.SetBytes(int64(src.Info().FrameBytes()))
			b.ReportAllocs()
			b.ResetTimer()
			testenv.Must(cluster.Find(b.Context(), testenv.Must(frame.Slice(src, 0, b.N)), p, discard, o))
		})
	}
}

// BenchmarkShortRun measures a whole run, and what of it lies outside the pipeline.
func BenchmarkShortRun(b *testing.B) {
	for _, side := range []int{400, 2048} {
		run := smallRun(side, side)
		p, _ := measure(b, load(run.Darks(50)), pedestal.Options{})
		data := load(run.Data(24)).source()
		b.Run(fmt.Sprintf("side=%d", side), func(b *testing.B) {
			var inside time.Duration
			b.ReportAllocs()
			for b.Loop() {
				inside += testenv.Must(cluster.Find(b.Context(), data, p, discard, cluster.Options{Compute: compute.Options{Device: compute.CPU}})).Timeline.Wall
			}
			b.ReportMetric(float64(b.Elapsed()-inside)/float64(b.N), "outside-ns/op")
		})
	}
}
