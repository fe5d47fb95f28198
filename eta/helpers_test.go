package eta_test

import (
	"context"
	"sync"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv/clustertest"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

var (
	ctx     = context.Background()
	methods = []eta.Method{eta.Matched, eta.Eta2, eta.FullEta2, eta.Eta3, eta.CrossEta3}
	int3x3  = cluster.Layout{Size: 3, Type: frame.Int32}
	// sensor is a piece of the standard one, at the standard flux.
	sensor = synth.Standard().Resized(frame.Shape{Rows: 80, Cols: 100})
	// flatField and sample have some 200,000 photons each.
	flatField = sync.OnceValue(func() *cluster.Batch { return find(sensor.FlatField(), 1730) })
	sample    = sync.OnceValue(func() *cluster.Batch { return find(sensor, 1730) })
	// smallFlat is for the tests that the race detector runs too.
	smallFlat = sync.OnceValue(func() *cluster.Batch { return find(sensor.FlatField(), 200) })
)

func check(err error) { must(0, err) }

func newBatch(layout cluster.Layout) *cluster.Batch {
	var b cluster.Batch
	b.Reset(layout)
	return &b
}

func find(run synth.Run, frames int) *cluster.Batch {
	start, _, err := pedestal.Measure(ctx, must(run.Darks(min(frames, 1000))), pedestal.Options{})
	check(err)
	all := newBatch(int3x3)
	must(cluster.Find(ctx, must(run.Data(frames)), start, all, cluster.Options{}))
	return all
}

func addFrames(to, from *cluster.Batch, first, end int) *cluster.Batch {
	for i := first; i < end; i++ {
		to.Append(from.Frame(i))
	}
	return to
}

// set fills in cluster i of a frame.
func set(f cluster.Frame, i, x, y int, values ...float64) {
	copy(f.Records[i*f.Layout.RecordBytes():], clustertest.Record(f.Layout, x, y, values...))
}

func one(layout cluster.Layout, x, y int, values ...float64) *cluster.Batch {
	b := newBatch(layout)
	set(b.Add(1, 1), 0, x, y, values...)
	return b
}

// remade returns 3×3 clusters with other values, or of another type.
func remade(from *cluster.Batch, t frame.Type, change func(float64) float64) *cluster.Batch {
	b := newBatch(cluster.Layout{Size: 3, Type: t})
	for position := range from.Len() {
		f := from.Frame(position)
		to := b.Add(f.Number, f.Len())
		for i := range f.Len() {
			var values [9]float64
			for cell := range values {
				values[cell] = change(f.At(i).Value(cell))
			}
			set(to, i, f.At(i).X(), f.At(i).Y(), values[:]...)
		}
	}
	return b
}

func learn(flat *cluster.Batch, o eta.Options) *eta.Tables {
	return must(eta.Learn(ctx, cluster.FromMemory(flat), o))
}

// place returns an imager that has taken the clusters, and their photons.
func place(tables *eta.Tables, clusters *cluster.Batch, o eta.Options) (imager *eta.Imager, photons []eta.Photon) {
	o.Photons = func(some []eta.Photon) error {
		photons = append(photons, some...)
		return nil
	}
	imager = must(eta.NewImager(tables, o))
	check(imager.Add(ctx, cluster.FromMemory(clusters)))
	return imager, photons
}

// unevenness returns χ² per degree of freedom of the photons' places within
// their pixels, in steps×steps bins.
func unevenness(photons []eta.Photon, steps int) (chi2 float64) {
	counts := make([]float64, steps*steps)
	for _, p := range photons {
		counts[int(p.Y*float64(steps))%steps*steps+int(p.X*float64(steps))%steps]++
	}
	mean := float64(len(photons)) / float64(len(counts))
	for _, count := range counts {
		chi2 += (count - mean) * (count - mean) / mean
	}
	return chi2 / float64(len(counts)-1)
}
