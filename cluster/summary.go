package cluster

import (
	"errors"
	"fmt"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/autopedestal"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/survey"
	"github.com/sluice-xray/sluice/internal/kernel/finder"
	"github.com/sluice-xray/sluice/internal/kernel/health"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/timeline"
)

// Summary is what Find met. All but Backend and Timeline is the same on every device.
type Summary struct {
	Totals
	PileUp      PileUp
	Health      Health
	Corrections *pedestal.Corrections // nil with a plain threshold
	Warnings    []error               // the source's, and whatever in Totals and Health needs a look
	Hits        []uint32              // clusters centred on each pixel
	Pedestal    *pedestal.Pedestal    // as it stood after the last frame
	Backend     compute.Backend
	Timeline    *timeline.Timeline
}

// Totals counts the clusters, and all that was left out.
type Totals struct {
	Frames   int   `json:"frames"`
	Clusters int64 `json:"clusters"`

	frame.Losses
	MaskedPixels int `json:"masked_pixels"`

	// These are summed over the frames.
	AbsentPixels    int64 `json:"absent_pixels"`    // in a lost packet, 0xFFFF or NaN
	SwitchedPixels  int64 `json:"switched_pixels"`  // of a JUNGFRAU, out of the first gain stage
	RestartedPixels int64 `json:"restarted_pixels"` // by Options.RecoverAfter
}

func (t *Totals) add(c finder.Counts, recovers bool) {
	t.Frames++
	t.Clusters += int64(c.Clusters)
	t.AbsentPixels += int64(c.Missing)
	t.SwitchedPixels += int64(c.Unusable - c.Missing)
	if recovers {
		t.RestartedPixels += int64(c.Stale)
	}
}

func (s *Summary) warnings(info frame.Info, o Options, stalledAtEnd bool) []error {
	warn := survey.Notes{Name: info.Name}
	warn.If(s.Frames == 0, "there are no frames")
	warn.If(s.MaskedPixels == info.Shape.Pixels(), "every pixel is masked, so nothing can be found")
	values := int64(s.Frames) * int64(info.Shape.Pixels())
	warn.If(10*(s.AbsentPixels+s.SwitchedPixels) > values, "%d of %d pixel values are absent or out of the first gain stage", s.AbsentPixels+s.SwitchedPixels, values)

	if c := s.Corrections; c != nil {
		warn.If(c.BrightFrames > 0, "the flux is too high to tell photons apart in %d of %s, whose clusters are not single photons; "+
			"sluice energy gives their energy, or their photons, in each pixel", c.BrightFrames, words.Count(s.Frames, "frame"))
		warn.If(c.BrightPart(info.Shape.Pixels()) > 0, "the flux is too high to tell photons apart on some %d pixels, whose clusters are not single photons; "+
			"sluice energy gives their energy, or their photons, in each pixel", c.BrightPixels)
		warn.If(c.SaturatedValues > 0, "%s %s saturated, and marked as %d in the clusters",
			words.Count(c.SaturatedValues, "pixel value"), words.Pick(c.SaturatedValues, "is", "are"), Saturated)
	}

	advice := fmt.Errorf("; take new darks, or give %w or the default, %w", option.Named("recover"), option.With("threshold", Auto))
	if o.RecoverAfter > 0 {
		advice = errors.New("")
	}
	for _, one := range s.Health.Stalls[:min(len(s.Health.Stalls), named)] {
		warn.If(true, "%s%w", finder.Stall(one).Warning(), advice)
	}
	warn.If(len(s.Health.Stalls) > named, "the pedestal stopped following %s", words.Count(len(s.Health.Stalls)-named, "more time"))
	onset := "near"
	if info.Frames == frame.Endless {
		onset = "at or before"
	}
	// Where all pixels have stalled, that warning has said it.
	warn.If(len(s.Health.Adrift) > 0 && !stalledAtEnd, "the pedestal of %s stopped following %s frame %d%w",
		autopedestal.List(s.Health.Adrift, "pixel"), onset, s.Health.AdriftSince, advice)
	for _, kind := range []struct {
		pixels []Pixel
		name   string
	}{{s.Health.Hot, "hot pixel"}, {s.Health.Stuck, "stuck pixel"}, {s.Health.Dead, "dead pixel"}} {
		masked := kind.name == "hot pixel" && s.Corrections.MaskedHot() > 0
		warn.If(len(kind.pixels) > 0 && !masked, "%w", health.BadPixels(autopedestal.List(kind.pixels, kind.name)))
	}
	if s.Corrections == nil {
		return warn.All
	}
	unnamed := *s.Corrections
	unnamed.Hot = s.Health.Hot // without the stuck pixels
	return append(warn.All, autopedestal.Warnings(&unnamed, info)...)
}

// named is how many stalls a warning names.
const named = 5
