package energy_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"

	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/frame"
)

// printer is a sink. To write a file, use format.CreateFrames with Options.Output.
type printer struct{}

func (printer) Write(b frame.Batch) error {
	keV := make([]float32, len(b.Pixels)/4)
	_, err := binary.Decode(b.Pixels, binary.LittleEndian, keV)
	fmt.Println(keV)
	return err
}

func ExampleConvert() {
	// One JUNGFRAU pixel in four frames: in G0, in G1, in G2, and absent.
	shape := frame.Shape{Rows: 1, Cols: 1}
	raw, err := frame.FromMemory(shape, []uint16{3320, 0x4000 | 12500, 0xC000 | 14000, frame.Absent})
	if err != nil {
		log.Fatal(err)
	}
	pedestal := energy.Constants{Shape: shape, Planes: [][]float64{{3000}, {14000}, {15000}}}
	gain := energy.Constants{Shape: shape, Planes: [][]float64{{40}, {-1.5}, {-0.1}}}
	summary, err := energy.Convert(context.Background(), raw, pedestal, gain, printer{}, energy.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(summary.SwitchedPixels, "switched,", summary.NaN.Absent, "absent")
	// Output:
	// [8 1000 10000 NaN]
	// 2 switched, 1 absent
}
