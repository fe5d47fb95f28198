package energy_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/frame"
)

func ExampleConvert() {
	// One JUNGFRAU pixel in four frames: in G0, in G1, in G2, and absent.
	shape := frame.Shape{Rows: 1, Cols: 1}
	raw, err := frame.FromMemory(shape, []uint16{3320, 0x4000 | 12500, 0xC000 | 14000, frame.Absent})
	if err != nil {
		log.Fatal(err)
	}
	pedestal := energy.Constants{Shape: shape, Planes: [][]float64{{3000}, {14000}, {15000}}}
	gain := energy.Constants{Shape: shape, Planes: [][]float64{{40}, {-1.5}, {-0.1}}}
	// To write a file instead, use format.CreateFrames with Options.Output.
	show := frame.SinkFunc(func(b frame.Batch) error {
		fmt.Println(frame.Values[float32](b.Pixels))
		return nil
	})
	summary, err := energy.Convert(context.Background(), raw, pedestal, gain, show, energy.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(summary.SwitchedPixels, "switched,", summary.NaN.Absent, "absent")
	// Output:
	// [8 1000 10000 NaN]
	// 2 switched, 1 absent
}
