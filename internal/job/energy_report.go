package job

import (
	"cmp"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
)

type energyReport struct {
	Output       string `json:"output,omitempty"`
	SwitchesFile string `json:"switches_file,omitempty"`
	frame.Shape
	Unit         string  `json:"unit"`
	PhotonEnergy float64 `json:"photon_energy,omitempty"`
	energy.Totals
	compute.Backend
	Timing
}

func (r energyReport) WriteText(w io.Writer) {
	unit := r.Unit
	if r.PhotonEnergy != 0 {
		unit = fmt.Sprintf("photons of %v keV", r.PhotonEnergy)
	}
	fmt.Fprintf(w, "Converted %s of %v to %s.\n", words.CountOf(r.Frames, "frame"), r.Shape, unit)
	r.writeRun(w, r.Backend)
	if r.SwitchedPixels > 0 {
		fmt.Fprintf(w, "In G1 or G2: %s of %s.\n", words.CountOf(r.SwitchedPixels, "value"), words.CountOf(r.SwitchingPixels, "pixel"))
	}
	if lacking := Counted(lossTallies(r.Losses)); lacking != "" {
		fmt.Fprintf(w, "The run lacks: %s.\n", lacking)
	}
	fmt.Fprintf(w, "Values that are NaN: %s.\n", cmp.Or(Counted([]Tally{
		{r.NaN.Masked, "masked"}, {r.NaN.Lost, "in lost packets"}, {r.NaN.Absent, "0xFFFF"},
		{r.NaN.InvalidStage, "invalid gain bits"}, {r.NaN.NoPedestal, "no pedestal"}, {r.NaN.NoGain, "no gain"},
	}), "none"))
	WriteWritten(w, r.Output, r.SwitchesFile)
	r.writeExplanation(w)
}
