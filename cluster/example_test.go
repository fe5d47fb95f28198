package cluster_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/pedestal"
)

// Find a photon in frames that are in memory.
func ExampleFind() {
	ctx, shape := context.Background(), frame.Shape{Rows: 4, Cols: 5}
	darks, err := frame.FromMemory(shape, slices.Repeat([]uint16{1000}, 100*shape.Pixels()))
	if err != nil {
		log.Fatal(err)
	}
	data, err := frame.FromMemory(shape, []uint16{
		1000, 1000, 1000, 1000, 1000,
		1000, 1000, 1000, 1900, 1280,
		1000, 1000, 1000, 1000, 1000,
		1000, 1000, 1000, 1000, 1000,
	})
	if err != nil {
		log.Fatal(err)
	}

	start, _, err := pedestal.Measure(ctx, darks, pedestal.Options{})
	if err != nil {
		log.Fatal(err)
	}
	show := cluster.SinkFunc(func(batch *cluster.Batch) error {
		for f := range batch.Len() {
			clusters := batch.Frame(f)
			for i := range clusters.Len() {
				c := clusters.At(i)
				fmt.Printf("frame %d: %v ADU at x=%d, y=%d\n", clusters.Number, c.Sum(), c.X(), c.Y())
			}
		}
		return nil
	})
	summary, err := cluster.Find(ctx, data, start, show, cluster.Options{Size: 3})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(summary.Clusters, "in all")
	// Output:
	// frame 0: 1180 ADU at x=3, y=1
	// 1 in all
}
