package energy

import (
	"fmt"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/survey"
	"github.com/sluice-xray/sluice/timeline"
)

// Summary is what Convert met. All but Backend and Timeline is the same on every device.
type Summary struct {
	Totals
	Switched []uint32 // for each pixel, masked or not, the frames in which it was in G1 or G2
	Warnings []string
	Backend  compute.Backend
	Timeline *timeline.Timeline
}

// Totals counts the frames, and all that they lack.
type Totals struct {
	Frames int `json:"frames"`
	frame.Losses

	SwitchedPixels  int64 `json:"switched_pixels"`  // values in G1 or G2, summed over the frames
	SwitchingPixels int   `json:"switching_pixels"` // pixels that ever were in G1 or G2
	NaN             NaNs  `json:"nan"`
}

// NaNs counts the NaN in all frames, each under the first cause that holds.
type NaNs struct {
	Masked       int64 `json:"masked"`
	Lost         int64 `json:"lost"`          // in a lost packet
	Absent       int64 `json:"absent"`        // 0xFFFF
	InvalidStage int64 `json:"invalid_stage"` // gain bits 10
	NoPedestal   int64 `json:"no_pedestal"`   // for the stage that the pixel was in
	NoGain       int64 `json:"no_gain"`       // 0, NaN or infinite
}

// lossTally tells the pixels of lost packets from other 0xFFFF, which the
// kernels cannot.
type lossTally struct {
	survey.Tally
	masked []bool
	pixels int64
}

func (t *lossTally) add(frames []frame.Meta) {
	t.Add(frames)
	for _, m := range frames {
		for _, span := range m.Lost {
			t.pixels += int64(span.End - span.Start)
			for i := span.Start; t.masked != nil && i < span.End; i++ {
				if t.masked[i] {
					t.pixels--
				}
			}
		}
	}
}

func newTotals(info frame.Info, frames int, tally *lossTally, counts []int64, switched []uint32) Totals {
	t := Totals{
		Frames: frames, Losses: tally.Losses().Totals(info),
		NaN: NaNs{
			Masked: counts[causeMasked], Lost: tally.pixels, Absent: counts[causeAbsent] - tally.pixels,
			InvalidStage: counts[causeInvalid], NoPedestal: counts[causeNoPedestal], NoGain: counts[causeNoGain],
		},
	}
	for _, frames := range switched {
		t.SwitchedPixels += int64(frames)
		t.SwitchingPixels += int(min(frames, 1))
	}
	return t
}

func (s *Summary) warnings(info frame.Info, pedestal, gain Constants) []string {
	all := append([]string{}, info.Warnings...)
	warn := func(count int64, format string, args ...any) {
		if count > 0 {
			all = append(all, fmt.Sprintf("%s: %d ", info.Name, count)+fmt.Sprintf(format, args...))
		}
	}
	warn(int64(s.MissingFrames), "frame numbers are missing")
	warn(s.NaN.Lost, "pixel values of %d frames lie in lost packets, and are NaN", s.IncompleteFrames)
	warn(s.NaN.InvalidStage, "pixel values have the invalid gain bits 10, and are NaN")
	advice := ""
	if s.SwitchedPixels > 0 {
		advice = "; G1 and G2 need darks taken with that gain forced"
	}
	warn(s.NaN.NoPedestal, "pixel values have no pedestal in %s, and are NaN%s", pedestal.Name, advice)
	warn(s.NaN.NoGain, "pixel values have no gain in %s, and are NaN", gain.Name)
	return append(append(all, pedestal.Warnings...), gain.Warnings...)
}
