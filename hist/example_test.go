package hist_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
)

func ExampleFiller() {
	// Four frames of two pixels.
	frames, err := frame.FromMemory(frame.Shape{Rows: 1, Cols: 2}, []uint16{0, 25, 9, 25, 10, 29, 10, 30})
	if err != nil {
		log.Fatal(err)
	}
	filler, err := hist.NewFiller(frames, hist.Options{Axis: hist.Axis{Bins: 3, Lo: 0, Hi: 30}})
	if err != nil {
		log.Fatal(err)
	}
	defer filler.Close()
	if _, err := filler.Fill(context.Background(), frames); err != nil {
		panic(err)
	}
	h, err := filler.Histogram()
	if err != nil {
		panic(err)
	}
	fmt.Println(h.Spectrum(0), h.Spectrum(1), h.Above, "above")
	// Output: [2 2 0] [0 0 3] 1 above
}
