package eta_test

import (
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/synth"
)

func BenchmarkImaging(b *testing.B) {
	run := synth.Standard()
	clusters := find(run, 200)
	each := func(name string, work func()) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(clusters.Bytes())))
			b.ReportAllocs()
			for b.Loop() {
				work()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*clusters.Clusters()), "ns/cluster")
		})
	}
	for name, o := range map[string]eta.Options{
		"resolve": {}, "matched": {Method: eta.Matched}, "plain": {Method: eta.Matched, Compute: compute.Options{Plain: true}},
		"gain": {Method: eta.Matched, Gain: run.Gains()}, "eta2": {Method: eta.Eta2}, "eta3": {Method: eta.Eta3},
	} {
		o.Shape, o.Zoom, o.Compute.Threads = run.Shape, 4, 1
		imager := must(eta.NewImager(learn(clusters, o), o))
		each("place/"+name, func() { check(imager.Write(clusters)) })
		if name == "matched" {
			each("learn", func() { learn(clusters, o) })
			image := must(imager.Images())[0]
			each("correct", func() {
				_, _, err := image.Corrected(image)
				check(err)
			})
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	clusters := find(synth.Standard(), 50)
	for _, method := range []eta.Method{eta.Eta2, eta.FullEta2, eta.Eta3} {
		b.Run(string(method), func(b *testing.B) {
			var values []eta.Value
			for b.Loop() {
				for i := range clusters.Len() {
					values = must(method.Append(values[:0], clusters.Frame(i)))
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*clusters.Clusters()), "ns/cluster")
		})
	}
}
