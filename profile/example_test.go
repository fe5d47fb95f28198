package profile_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/photon"
	"github.com/sluice-xray/sluice/profile"
	"github.com/sluice-xray/sluice/synth"
)

// The photons here are the true ones of a synthetic line. Those of a real run come from format.OpenPhotons.
func ExampleMeasure() {
	run := synth.Standard().Resized(frame.Shape{Rows: 64, Cols: 64})
	run.Pattern, run.Photons, run.Focus = synth.NarrowLine, 100, synth.Focus{Width: 0.12, Tilt: 3, Curvature: 0.002}
	var photons photon.Batch
	for position := range 500 {
		photons.Add(uint64(position+1), 0)
		for _, p := range run.Truth(position) {
			photons.Append(photon.Photon{X: p.X, Y: p.Y, Energy: p.Energy, Shared: 1})
		}
	}

	p, err := profile.Measure(context.Background(), []photon.Source{photon.FromMemory(&photons)}, run.Shape, profile.Options{Of: profile.Line})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("along %s, tilt %.0f°, curvature %.3f, FWHM %.2f pixel\n", p.Along, p.Tilt, p.Curvature, p.FWHM)
	// Output: along y, tilt 3°, curvature 0.002, FWHM 0.28 pixel
}
