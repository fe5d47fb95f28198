package report

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/pedestal"
)

// unknownUnit is for values whose file does not say whether they are ADU or keV.
const unknownUnit = "file's units"

// provenance is what a file says of the run that made it. Other programs may
// have written the JSON, so whatever does not fit is left out.
type provenance struct {
	path              string
	shape             frame.Shape
	settings, summary []byte
}

type pedestalSettings struct {
	Dark       string `json:"dark"`
	Pedestal   string `json:"pedestal"`
	Mask       string `json:"mask"`
	Darks      int    `json:"darks"`
	Samples    int    `json:"samples"`
	CommonMode string `json:"common_mode"`
}

// addProvenance adds a run's settings and totals to its section, and sections
// for its pedestal and bad pixels. It returns the unit of its values, if the
// pedestal tells.
func (b *builder) addProvenance(s *Section, run provenance) (unit string) {
	s.addTable("Settings", run.settings)
	s.addTable("Totals", run.summary, "health")
	var totals map[string]any
	_ = json.Unmarshal(run.summary, &totals)
	for _, loss := range []struct{ key, one, many string }{
		{"missing_frames", "frame is missing", "frames are missing"},
		{"skipped_frames", "frame was stored only in part", "frames were stored only in part"},
		{"lost_packets", "packet was lost", "packets were lost"},
		{"adrift_pixels", "pixel lost its pedestal", "pixels lost their pedestal"},
	} {
		if count, _ := totals[loss.key].(float64); count > 0 {
			s.Warnings = append(s.Warnings, fmt.Errorf("%s: %s %s", run.path, rounded(count), words.Pick(int64(count), loss.one, loss.many)))
		}
	}

	var used pedestalSettings
	_ = json.Unmarshal(run.settings, &used)
	var start *pedestal.Pedestal
	if name := cmp.Or(used.Pedestal, used.Dark); name != "" {
		var err error
		if start, err = b.addUsedPedestal(name, used, run); err != nil {
			s.Warnings = append(s.Warnings, fmt.Errorf("cannot show the pedestal that %s was made with: %w", run.path, err))
		}
	}
	b.addHealth(run, start)
	if start == nil || start.Step != 0 {
		return unknownUnit
	}
	return "ADU"
}

// addUsedPedestal shows the pedestal as it stood when the run began.
func (b *builder) addUsedPedestal(name string, used pedestalSettings, run provenance) (*pedestal.Pedestal, error) {
	path, err := locate(name, run.path)
	if err != nil {
		return nil, err
	}
	var p *pedestal.Pedestal
	var warnings []error
	if used.Pedestal != "" {
		p, err = format.ReadPedestal(path)
	} else {
		p, warnings, err = b.measure(path, used)
	}
	switch {
	case err != nil:
		return nil, err
	case p.Shape != run.shape || used.Darks != 0 && p.Darks != used.Darks:
		return nil, fmt.Errorf("%s now has %d darks of %v, not those of the run", path, p.Darks, p.Shape)
	}
	if !b.read[identity(path)] {
		b.read[identity(path)] = true
		b.drawPedestal(path, p).Warnings = warnings
	}
	// A mask that is gone leaves only its pixels undrawn: the totals count them.
	if path, err := locate(used.Mask, run.path); used.Mask != "" && err == nil {
		if mask, err := format.ReadMask(path); err == nil {
			_ = p.Exclude(mask)
		}
	}
	return p, nil
}

func (b *builder) measure(path string, used pedestalSettings) (*pedestal.Pedestal, []error, error) {
	darks, err := b.OpenFrames(path)
	if err != nil {
		return nil, nil, err
	}
	defer darks.Close()
	o := pedestal.Options{Samples: used.Samples, CommonMode: used.CommonMode}
	o.Compute.Progress = b.Progress("darks", darks.Info().Frames)
	p, summary, err := pedestal.Measure(b.ctx, darks, o)
	if err != nil {
		return nil, nil, err
	}
	b.markRest(darks.Info(), path)
	return p, summary.Warnings, nil
}

// markRest notes a run's other files, which a shell pattern names as well.
func (b *builder) markRest(info frame.Info, path string) {
	for _, file := range info.Files {
		if identity(file) != identity(path) {
			b.read[identity(file)] = true
		}
	}
}

func (b *builder) addPedestal(path string) error {
	p, err := format.ReadPedestal(path)
	if err == nil {
		b.drawPedestal(path, p)
	}
	return err
}

func (b *builder) drawPedestal(path string, p *pedestal.Pedestal) *Section {
	s, unit := b.section(pedestalPlace, "Pedestal and noise", path, pedestalTopic), "ADU"
	if p.Step != 0 {
		unit = unknownUnit
	}
	mean, noise := robust.RoughMedian(p.Mean), robust.RoughMedian(p.Noise)
	s.AddFact("Median pedestal", "%s %s", rounded(mean), unit)
	s.AddFact("Median noise", "%s %s", rounded(noise), unit)
	s.AddFact("Darks", "%s", words.Grouped(p.Darks))
	s.AddFact("Pixels without a pedestal", "%s", words.Grouped(p.Masked()))
	if p.CommonMode != "" {
		s.AddFact("Common mode", "%s", p.CommonMode)
	}
	b.draw(s, "Pedestal", plot.Map(pixelAxes("Pedestal"), "mean ("+unit+")", p.Shape, p.Mean), "Each pixel's mean in the dark. Pixels without one are grey.")
	b.draw(s, "Noise", plot.Map(pixelAxes("Noise"), "σ ("+unit+")", p.Shape, p.Noise), "Each pixel's standard deviation in the dark.")
	for stage := 1; p.Stages != nil && stage < len(p.Stages.Mean); stage++ {
		title := fmt.Sprintf("Pedestal in G%d", stage)
		b.draw(s, title, plot.Map(pixelAxes(title), "mean (ADU)", p.Shape, p.Stages.Mean[stage]), "Grey where the darks never had this gain stage.")
	}
	return s
}
