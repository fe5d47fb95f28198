// Gorate times cluster.Find from Go, for python_vs_go.py. It uses only the
// public packages.
//
//	gorate FRAMES PEDESTAL COPIES
//
// It holds so many copies of the frames in memory. For each line "DEVICE THREADS
// THRESHOLD keep|drop" on standard input it prints the seconds and the clusters of a run.
package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func inMemory(path string, copies int) frame.Source {
	file := must(format.OpenFrames(path, format.FrameOptions{}))
	defer file.Close()
	all := frame.NewBatch(file.Info(), file.Info().Frames)
	must(0, file.Read(0, all))
	pixels := make([]uint16, len(all.Pixels)/2)
	must(binary.Decode(all.Pixels, binary.LittleEndian, pixels))
	return must(frame.FromMemory(file.Info().Shape, slices.Repeat(pixels, copies)))
}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: gorate FRAMES PEDESTAL COPIES")
	}
	frames, pedestal := inMemory(os.Args[1], must(strconv.Atoi(os.Args[3]))), must(format.ReadPedestal(os.Args[2]))
	for {
		var o cluster.Options
		var results string
		if _, err := fmt.Scan(&o.Compute.Device, &o.Compute.Threads, &o.Threshold, &results); err != nil {
			return
		}
		var kept []*cluster.Batch
		start := time.Now()
		summary := must(cluster.Find(context.Background(), frames, pedestal, cluster.SinkFunc(func(b *cluster.Batch) error {
			if results == "keep" {
				kept = append(kept, b.Clone())
			}
			return nil
		}), o))
		seconds := time.Since(start).Seconds()
		kept = nil
		debug.FreeOSMemory() // now, and not during Python's turn
		fmt.Println(seconds, summary.Clusters)
	}
}
