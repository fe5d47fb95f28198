package format_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example_frames() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "frames.npy")

	info := frame.Info{Shape: frame.Shape{Rows: 400, Cols: 400}, Type: frame.Uint16, Detector: frame.Moench, Frames: 2}
	batch := frame.NewBatch(info, 2)
	batch.Meta[0].Number, batch.Meta[1].Number = 101, 103
	w, err := format.CreateFrames(path, info, format.CreateOptions{})
	check(err)
	defer w.Close()
	check(w.Write(batch))
	check(w.Commit())

	src, err := format.OpenFrames(path, format.FrameOptions{})
	check(err)
	defer src.Close()
	last := frame.NewBatch(src.Info(), 1)
	check(src.Read(1, last))
	fmt.Println(src.Info().Detector, src.Info().Shape, "frame", last.Meta[0].Number)
	// Output: moench 400x400 frame 103
}

func Example_clusters() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "photons.parquet")

	var batch cluster.Batch
	batch.Reset(cluster.Layout{Size: 5, Type: frame.Int32})
	clear(batch.Add(1, 2).Records)
	batch.Add(2, 0)
	w, err := format.CreateClusters(path, batch.Layout(), format.CreateOptions{})
	check(err)
	defer w.Close()
	check(w.Write(&batch))
	check(w.Commit(format.Description{}))

	r, err := format.OpenClusters(path, format.ClusterOptions{Reduce: 3})
	check(err)
	defer r.Close()
	for {
		err := r.Read(&batch, 100)
		if errors.Is(err, io.EOF) {
			break
		}
		check(err)
		for i := range batch.Len() {
			f := batch.Frame(i)
			fmt.Printf("frame %d: %d clusters of %v\n", f.Number, f.Len(), f.Layout)
		}
	}
	// Output:
	// frame 1: 2 clusters of 3x3 int32
	// frame 2: 0 clusters of 3x3 int32
}
