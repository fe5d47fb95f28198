package bench

import (
	"context"
	"path/filepath"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/timeline"
)

const imageZoom, flatClusters = 4, 200_000

// A destination opens the place where a run's clusters go. done discards them.
type destination func() (sink cluster.Sink, done func(), err error)

// drop leaves the clusters in the ring.
func drop() (cluster.Sink, func(), error) {
	return cluster.SinkFunc(func(*cluster.Batch) error { return nil }), func() {}, nil
}

// keep copies them to new memory, as a program that holds them would.
func keep() (cluster.Sink, func(), error) {
	var held []*cluster.Batch
	return cluster.SinkFunc(func(b *cluster.Batch) error {
		held = append(held, b.Clone())
		return nil
	}), func() {}, nil
}

// store is an output of the find command.
type store struct {
	name  string
	to    destination
	alone Result
}

// measureStores times each output by itself, on clusters that were found before.
func (b *findBench) measureStores(ctx context.Context) ([]store, error) {
	batches, err := b.clusters(ctx, b.size)
	if err != nil {
		return nil, err
	}
	stores := make([]store, len(b.Outputs))
	for i, name := range b.Outputs {
		stores[i] = (store{name: name, to: b.toFile(name, batches[0].Layout())})
		if name == "image" {
			if stores[i].to, err = b.toImage(ctx, batches); err != nil {
				return nil, err
			}
		}
	}

	// As long a run as the cases have, since an image's pages are new only once.
	var run []*cluster.Batch
	frames := 0
	for i := 0; frames < b.frames(writtenFrames); i = (i + 1) % len(batches) {
		run, frames = append(run, batches[i]), frames+batches[i].Len()
	}
	for i, s := range stores {
		stores[i].alone, err = b.measure(Result{Case: "write " + s.name + " alone", Size: b.size}, func(*Result) (*timeline.Timeline, error) {
			sink, done, err := s.to()
			if err != nil {
				return nil, err
			}
			defer done()
			return timed(frames, func() error { return writeAll(ctx, sink, run) })
		})
		if err != nil {
			return nil, err
		}
		b.results = append(b.results, stores[i].alone)
	}
	return stores, nil
}

func (b *findBench) toFile(extension string, layout cluster.Layout) destination {
	return func() (cluster.Sink, func(), error) {
		w, err := format.CreateClusters(filepath.Join(b.dir, "out."+extension), layout, format.CreateOptions{})
		return w, func() { _ = w.Close() }, err
	}
}

func (b *findBench) toImage(ctx context.Context, batches []*cluster.Batch) (destination, error) {
	options := eta.Options{Shape: b.pedestal.Shape, Zoom: imageZoom}
	tables, err := eta.Learn(ctx, cluster.FromMemory(flatField(batches)), options)
	return func() (cluster.Sink, func(), error) {
		imager, err := eta.NewImager(tables, options)
		return imager, func() {}, err
	}, err
}

// flatField joins enough of the batches to learn tables from.
func flatField(batches []*cluster.Batch) *cluster.Batch {
	flat := new(cluster.Batch)
	flat.Reset(batches[0].Layout())
	for _, b := range batches {
		for i := 0; i < b.Len() && flat.Clusters() < flatClusters; i++ {
			flat.Append(b.Frame(i))
		}
	}
	return flat
}

func writeAll(ctx context.Context, sink cluster.Sink, batches []*cluster.Batch) error {
	for _, batch := range batches {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := sink.Write(batch); err != nil {
			return err
		}
	}
	return nil
}
