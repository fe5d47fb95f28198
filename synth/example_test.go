package synth_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Write a synthetic run as the receiver would, and take it from files to a .clust file.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "sluice-example")
	check(err)
	defer os.RemoveAll(dir)
	run := synth.Standard().Resized(frame.Shape{Rows: 32, Cols: 32})
	run.Photons = 1
	files, err := run.Write(ctx, dir, synth.WriteOptions{Darks: 1000, Frames: 50})
	check(err)

	darks, err := format.OpenFrames(files.Dark, format.FrameOptions{})
	check(err)
	defer darks.Close()
	start, _, err := pedestal.Measure(ctx, darks, pedestal.Options{})
	check(err)

	data, err := format.OpenFrames(files.Data, format.FrameOptions{})
	check(err)
	defer data.Close()
	options := cluster.Options{Size: 5}
	out, err := format.CreateClusters(filepath.Join(dir, "run.clust"), options.Output(frame.Info{}), format.CreateOptions{})
	check(err)
	defer out.Close()
	summary, err := cluster.Find(ctx, data, start, out, options)
	check(err)
	check(out.Commit(format.Description{Shape: data.Info().Shape, Summary: summary.Totals}))

	fmt.Println(summary.Clusters, "clusters in", summary.Frames, "frames")
	// Output: 50 clusters in 50 frames
}
