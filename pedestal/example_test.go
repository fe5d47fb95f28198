package pedestal_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/pedestal"
)

func ExampleMeasure() {
	// Four darks of two pixels. The second pixel is absent in one of them.
	darks, err := frame.FromMemory(frame.Shape{Rows: 1, Cols: 2}, []uint16{98, 500, 102, frame.Absent, 98, 500, 102, 500})
	if err != nil {
		log.Fatal(err)
	}
	p, summary, err := pedestal.Measure(context.Background(), darks, pedestal.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("mean %v, noise %.2f, %d absent\n", p.Mean, p.Noise, summary.AbsentPixels)
	// Output: mean [100 500], noise [2.00 0.29], 1 absent
}
