package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/frame"
)

type energyReport struct {
	Output       string `json:"output,omitempty"`
	SwitchesFile string `json:"switches_file,omitempty"`
	frame.Shape
	Unit         string  `json:"unit"`
	PhotonEnergy float64 `json:"photon_energy,omitempty"`
	energy.Totals
	compute.Backend
	timingReport
	Warnings []error `json:"-"`
}

func (r energyReport) WriteText(w io.Writer) {
	unit := r.Unit
	if r.PhotonEnergy != 0 {
		unit = fmt.Sprintf("photons of %v keV", r.PhotonEnergy)
	}
	fmt.Fprintf(w, "Converted %s of %v to %s.\n", countOf(r.Frames, "frame"), r.Shape, unit)
	r.writeRun(w, r.Backend)
	if r.SwitchedPixels > 0 {
		fmt.Fprintf(w, "In G1 or G2: %s of %s.\n", countOf(r.SwitchedPixels, "value"), countOf(r.SwitchingPixels, "pixel"))
	}
	if lacking := counted([]tally{
		{int64(r.MissingFrames), "missing frames"}, {int64(r.SkippedFrames), "frames stored only in part"}, {r.LostPackets, "lost packets"},
	}); lacking != "" {
		fmt.Fprintf(w, "The run lacks: %s.\n", lacking)
	}
	fmt.Fprintf(w, "Values that are NaN: %s.\n", cmp.Or(counted([]tally{
		{r.NaN.Masked, "masked"}, {r.NaN.Lost, "in lost packets"}, {r.NaN.Absent, "0xFFFF"},
		{r.NaN.InvalidStage, "invalid gain bits"}, {r.NaN.NoPedestal, "no pedestal"}, {r.NaN.NoGain, "no gain"},
	}), "none"))
	writeWritten(w, r.Output, r.SwitchesFile)
	r.writeExplanation(w)
}
