package eta_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// Learn tables from a flat field, and image a chart whose bars are half a pixel wide.
func Example() {
	ctx := context.Background()
	chart := synth.Standard().Resized(frame.Shape{Rows: 32, Cols: 32})
	chart.Pattern = synth.Chart
	start, _, err := pedestal.Measure(ctx, must(chart.Darks(500)), pedestal.Options{})
	if err != nil {
		log.Fatal(err)
	}

	// A flat field is read more than once: from memory, or from format.OpenClusters.
	var flat cluster.Batch
	must(cluster.Find(ctx, must(chart.FlatField().Data(2000)), start, &flat, cluster.Options{}))

	options := eta.Options{Shape: chart.Shape, Zoom: 4, Windows: []cluster.EnergyRange{{Lo: 950, Hi: 1400}}}
	tables := must(eta.Learn(ctx, cluster.FromMemory(&flat), options))
	ofFlat, ofChart := must(eta.NewFlat(ctx, tables, cluster.FromMemory(&flat), options)), must(eta.NewImager(tables, options))
	must(cluster.Find(ctx, must(chart.Data(6000)), start, ofChart, cluster.Options{}))

	counts := must(ofChart.Images())[0]
	image, _, err := ofFlat.Correct(0, counts, ofChart.Totals())
	if err != nil {
		log.Fatal(err)
	}
	// Two pixels across the bars, in bins of a quarter.
	for row := 7 * 4; row < 9*4; row++ {
		sum := float32(0)
		for _, photons := range image[row*counts.Shape().Cols:][25*4 : 31*4] {
			sum += photons
		}
		fmt.Print(map[bool]string{true: "#", false: "."}[sum < 70])
	}
	fmt.Println()
	// Output: .##..##.
}

// Count the photons of a run so bright that a third of them give no cluster of their own.
func ExampleFrames() {
	ctx := context.Background()
	run := synth.Standard().Resized(frame.Shape{Rows: 64, Cols: 64})
	run.Photons = 400
	start, _, err := pedestal.Measure(ctx, must(run.Darks(200)), pedestal.Options{})
	if err != nil {
		log.Fatal(err)
	}

	frames, options := &eta.Frames{Source: must(run.Data(100)), Pedestal: start}, eta.Options{Shape: run.Shape, Zoom: 4}
	imager := must(eta.NewImager(must(frames.Learn(ctx, options)), options))
	if err := imager.Adapt(ctx, frames); err != nil {
		log.Fatal(err)
	}
	found := must(imager.Find(ctx, frames, nil))
	fmt.Printf("%.0f thousand clusters, %.0f thousand photons\n", float64(found.Clusters)/1000, float64(must(imager.Images())[0].Photons())/1000)
	// Output: 26 thousand clusters, 40 thousand photons
}
