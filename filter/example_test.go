package filter_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice-xray/sluice/filter"
	"github.com/sluice-xray/sluice/frame"
)

func ExampleApply() {
	// One row of 14-bit values, with a step in it.
	src, err := frame.FromMemory(frame.Shape{Rows: 1, Cols: 8}, []uint16{0, 0, 0, 0, 16000, 16000, 16000, 20000})
	if err != nil {
		log.Fatal(err)
	}
	chain, err := filter.ParseChain("blur,sobel,threshold=64")
	if err != nil {
		log.Fatal(err)
	}
	// To write a file instead, use format.CreateFrames with Options.Output.
	show := frame.SinkFunc(func(b frame.Batch) error {
		fmt.Printf("%d\n", b.Pixels)
		return nil
	})
	summary, err := filter.Apply(context.Background(), src, show, filter.Options{Chain: chain, Scale: filter.Scale{Hi: 16384}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(summary.Clipped.Above, "above the scale")
	// Output:
	// [0 0 0 255 255 0 0 0]
	// 1 above the scale
}
