package energy

import (
	"cmp"
	"fmt"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/survey"
	kernel "github.com/sluice-xray/sluice/internal/kernel/energy"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/timeline"
)

// Summary is what Convert met. All but Backend and Timeline is the same on every device.
type Summary struct {
	Totals
	Switched []uint32 // for each pixel, masked or not, the frames in which it was in G1 or G2
	// These are nil unless the pedestal corrects itself.
	Corrections *pedestal.Corrections
	Pedestal    *pedestal.Pedestal // as it stood after the last frame

	Warnings []error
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
	// Overflows counts the values that are marked because their type of whole numbers cannot hold them.
	Overflows      int64 `json:"overflows"`
	HighGainFrames int   `json:"high_gain_frames"` // by their headers
}

// NaNs counts the NaN in all frames, or the marks that stand for them in whole numbers, each under the first cause that holds.
type NaNs struct {
	Masked       int64 `json:"masked"`        // hot pixels too
	Lost         int64 `json:"lost"`          // in a lost packet
	Absent       int64 `json:"absent"`        // 0xFFFF
	InvalidStage int64 `json:"invalid_stage"` // gain bits 10
	Saturated    int64 `json:"saturated"`     // at the end of the ADC's range
	NoPedestal   int64 `json:"no_pedestal"`   // for the stage that the pixel was in
	NoGain       int64 `json:"no_gain"`       // 0, NaN or infinite
}

// lossTally tells the pixels of lost packets from other 0xFFFF, which the
// kernels cannot.
type lossTally struct {
	survey.Tally
	masked   []bool
	pixels   int64
	highGain int
}

func (t *lossTally) add(frames []frame.Meta) {
	t.Add(frames)
	for _, m := range frames {
		if m.Header.HighGain {
			t.highGain++
		}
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
		Frames: frames, Losses: tally.Losses().Totals(info), Overflows: counts[kernel.Overflow], HighGainFrames: tally.highGain,
		NaN: NaNs{
			Masked: counts[kernel.Masked], Lost: tally.pixels, Absent: counts[kernel.Absent] - tally.pixels,
			InvalidStage: counts[kernel.Invalid], Saturated: counts[kernel.Saturated], NoPedestal: counts[kernel.NoPedestal], NoGain: counts[kernel.NoGain],
		},
	}
	for _, frames := range switched {
		t.SwitchedPixels += int64(frames)
		t.SwitchingPixels += int(min(frames, 1))
	}
	return t
}

func (s *Summary) warnings(info frame.Info, r *readouts, o Options, summed bool) []error {
	pedestal, gain, marked := r.pedestal, r.gain, "NaN"
	if summed {
		marked = "left out"
	} else if o.IsWhole() {
		marked = "marked"
	}
	warn := survey.Notes{Name: info.Name, All: append([]error{}, info.Warnings...)}
	warn.If(s.MissingFrames > 0, "%s %s missing", words.Count(s.MissingFrames, "frame number"), words.Pick(s.MissingFrames, "is", "are"))
	warnOfNaN := func(n int64, cause, advice string) {
		warn.If(n > 0, "%s %s, and %s %s%s", words.Count(n, "pixel value"), cause, words.Pick(n, "is", "are"), marked, advice)
	}
	having := func(n int64, what, advice string) { warnOfNaN(n, words.Pick(n, "has ", "have ")+what, advice) }
	warnOfNaN(s.NaN.Lost, fmt.Sprintf("of %s %s in lost packets", words.Count(s.IncompleteFrames, "frame"), words.Pick(s.NaN.Lost, "lies", "lie")), "")
	having(s.NaN.InvalidStage, "the invalid gain bits 10", "")
	warnOfNaN(s.NaN.Saturated, words.Pick(s.NaN.Saturated, "is", "are")+" saturated", "")
	advice := ""
	if s.SwitchedPixels > 0 {
		advice = "; G1 and G2 need darks taken with that gain forced"
	}
	having(s.NaN.NoPedestal, "no pedestal in "+pedestal.Name, advice)
	having(s.NaN.NoGain, "no gain in "+gain.Name, "")
	warn.If(s.Overflows > 0, "%s %s past the range of %s, and %s marked; %w holds more", words.Count(s.Overflows, "pixel value"),
		words.Pick(s.Overflows, "lies", "lie"), o.Values, words.Pick(s.Overflows, "is", "are"), option.With("values", map[frame.Type]frame.Type{frame.Int16: frame.Int32, frame.Int32: frame.Float32}[o.Values]))
	for _, c := range []Constants{pedestal, gain} {
		warn.If(s.HighGainFrames > 0 && len(c.Planes) == Stages && c.HighGain == nil && c.Mode == "" && c.measured == nil,
			"it was taken in high gain, and the %s %s has no fourth plane, so its first was taken for HG0", cmp.Or(c.Kind, "file"), c.Name)
	}
	return append(append(warn.All, pedestal.Warnings...), gain.Warnings...)
}
