package compute_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/filter"
	"github.com/sluice-xray/sluice/frame"
)

// Choose the back end of a run, and follow its progress.
func Example() {
	frames, err := frame.FromMemory(frame.Shape{Rows: 2, Cols: 2}, make([]uint8, 5*2*2))
	if err != nil {
		log.Fatal(err)
	}
	chain, err := filter.ParseChain("blur")
	if err != nil {
		log.Fatal(err)
	}
	o := compute.Options{Device: compute.CPU, Threads: 1, Batch: 2, Plain: true, Progress: func(done int) { fmt.Println(done, "frames") }}
	discard := frame.SinkFunc(func(frame.Batch) error { return nil })
	summary, err := filter.Apply(context.Background(), frames, discard, filter.Options{Chain: chain, Compute: o})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("on", summary.Backend)
	// Output:
	// 2 frames
	// 4 frames
	// 5 frames
	// on the CPU (go, 1 thread)
}
