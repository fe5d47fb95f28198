package energy_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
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

// Photons are found in keV, with no file of calibrated frames in between.
func ExampleNewSource() {
	ctx, run := context.Background(), synth.Standard().Resized(frame.Shape{Rows: 40, Cols: 40})
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	darks, err := run.Darks(500)
	check(err)
	data, err := run.Data(100)
	check(err)
	inADU, _, err := pedestal.Measure(ctx, darks, pedestal.Options{})
	check(err)
	means, err := energy.FromPedestal(inADU)
	check(err)
	gain := energy.Constants{Kind: energy.Gain, Shape: run.Shape, Planes: [][]float64{slices.Repeat([]float64{146.6}, run.Shape.Pixels())}}

	// The finder needs the noise in keV, so the darks are calibrated too.
	darks, err = energy.NewSource(darks, means, gain, energy.Options{})
	check(err)
	data, err = energy.NewSource(data, means, gain, energy.Options{})
	check(err)
	inKeV, _, err := pedestal.Measure(ctx, darks, pedestal.Options{})
	check(err)
	var found cluster.Batch
	_, err = cluster.Find(ctx, data, inKeV, &found, cluster.Options{})
	check(err)
	var keV []float64
	for f, i := found.Frame(0), 0; i < f.Len(); i++ {
		keV = append(keV, f.At(i).Sum())
	}
	slices.Sort(keV)
	fmt.Printf("the median photon has %.0f keV\n", keV[len(keV)/2])
	// Output: the median photon has 8 keV
}
