package calib_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice-xray/sluice/calib"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/synth"
)

func Example() {
	ctx := context.Background()
	run := synth.Standard().Resized(frame.Shape{Rows: 8, Cols: 8})
	run.Photons, run.Cloud, run.GainSpread = 3, 0.08, 0.05
	data, err := run.Data(20000)
	if err != nil {
		log.Panic(err)
	}
	filler, err := hist.NewFiller(data, hist.Options{Axis: hist.Axis{Bins: 300, Lo: 4000, Hi: 7000}})
	if err != nil {
		log.Panic(err)
	}
	defer filler.Close()
	if _, err := filler.Fill(ctx, data); err != nil {
		log.Panic(err)
	}
	spectra, err := filler.Histogram()
	if err != nil {
		log.Panic(err)
	}

	peaks, err := calib.FromSpectra(ctx, spectra, calib.Options{Energies: []float64{8.05}})
	if err != nil {
		log.Panic(err)
	}
	c, err := calib.Combine(peaks)
	if err != nil {
		log.Panic(err)
	}
	fmt.Printf("%.0f ADU/keV; the truth is %.0f\n", c.Gain[0], run.Gains()[0]*run.Energy/8.05)
	// Output: 155 ADU/keV; the truth is 155
}
