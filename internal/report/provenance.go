package report

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/paths"
	"github.com/sluice-xray/sluice/internal/base/words"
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
	corrections       *pedestal.Corrections // or nil
	unit              string                // if the file itself tells
	// tellsPhotonsApart is set for results that a high flux spoils.
	tellsPhotonsApart bool
}

type pedestalSettings struct {
	Data          []string           `json:"data"`
	FirstPosition int                `json:"first_position"`
	Threshold     pedestal.Threshold `json:"threshold"`
	Dark          paths.List         `json:"dark"`
	Pedestal      string             `json:"pedestal"`
	Mask          string             `json:"mask"`
	Darks         int                `json:"darks"`
	Samples       int                `json:"samples"`
	CommonMode    string             `json:"common_mode"`
}

// addProvenance adds a run's settings and totals to its section, and sections
// for its corrections, pedestal and bad pixels. It returns the unit of its values.
func (b *builder) addProvenance(s *Section, run provenance) (unit string) {
	s.addTable("Settings", run.settings)
	s.addTable("Totals", run.summary, "health", "corrections", "pile_up", "absences")
	var totals map[string]any
	_ = json.Unmarshal(run.summary, &totals)
	for _, loss := range []struct{ key, one, many string }{
		{"missing_frames", "frame is missing", "frames are missing"},
		{"skipped_frames", "frame was bad or not stored in full", "frames were bad or not stored in full"},
		{"lost_packets", "packet was lost", "packets were lost"},
		{"adrift_pixels", "pixel lost its pedestal", "pixels lost their pedestal"},
	} {
		if count, _ := totals[loss.key].(float64); count > 0 {
			s.Warnings = append(s.Warnings, fmt.Errorf("%s: %s %s", run.path, rounded(count), words.Pick(int64(count), loss.one, loss.many)))
		}
	}

	var used pedestalSettings
	_ = json.Unmarshal(run.settings, &used)
	used.Threshold = cmp.Or(used.Threshold, pedestal.Track) // a histogram with a gate names none
	var start *pedestal.Pedestal
	var err error
	switch {
	case used.Pedestal != "":
		start, err = b.addUsedPedestal(paths.List{used.Pedestal}, used, run)
	case used.Dark != nil:
		start, err = b.addUsedPedestal(used.Dark, used, run)
	case used.Threshold == pedestal.Auto:
		start, err = b.addSeenPedestal(used, run)
	}
	if err != nil {
		s.Warnings = append(s.Warnings, fmt.Errorf("cannot show the pedestal that %s was made with: %w", run.path, err))
	}
	if unit = run.unit; start != nil && start.Step == 0 {
		unit = "ADU"
	}
	unit = cmp.Or(unit, unknownUnit)
	b.addCorrections(run, unit)
	b.addHealth(run, start)
	return unit
}

// addUsedPedestal shows the pedestal as it stood when the run began.
func (b *builder) addUsedPedestal(names paths.List, used pedestalSettings, run provenance) (p *pedestal.Pedestal, err error) {
	files := make(paths.List, len(names))
	for i, name := range names {
		if files[i], err = locate(name, run.path); err != nil {
			return nil, err
		}
	}
	path := files.String()
	var warnings []error
	if used.Pedestal != "" {
		p, err = used.read(path, run)
	} else {
		p, warnings, err = b.measureDarks(files, used, run)
	}
	if err == nil {
		err = used.check(path, p, run)
	}
	if err != nil {
		return nil, err
	}
	if !b.read[identity(path)] {
		b.read[identity(path)] = true
		b.drawPedestal(path, p, "Darks").Warnings = warnings
	}
	return p, nil
}

// addSeenPedestal shows the pedestal of a run without darks. Its frames are often
// gone or were a stream, which is no fault, and then it returns nil.
func (b *builder) addSeenPedestal(used pedestalSettings, run provenance) (*pedestal.Pedestal, error) {
	var files []frame.Source
	end := used.FirstPosition + cmp.Or(used.Darks, used.Samples)
	for i, held := 0, 0; i < len(used.Data) && held < end; i++ {
		path, err := locate(used.Data[i], run.path)
		if err != nil {
			return nil, nil //nolint:nilerr // as said above
		}
		file, err := b.OpenFrames(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		files, held = append(files, file), held+file.Info().Frames
	}
	if len(files) == 0 {
		return nil, nil
	}
	first, err := frame.Concat(files[0], files[1:]...)
	if err == nil {
		first, err = frame.Slice(first, used.FirstPosition, end)
	}
	if err != nil {
		return nil, err
	}
	name := files[0].Info().Name
	p, warnings, err := b.measure(first, true, used, run)
	if err == nil {
		err = used.check(name, p, run)
	}
	if err != nil {
		return nil, err
	}
	// The frames may still get a section of their own.
	if key := "the pedestal in " + identity(name); !b.read[key] {
		b.read[key] = true
		b.drawPedestal(name, p, "First frames, in place of darks").Warnings = warnings
	}
	return p, nil
}

func (used pedestalSettings) check(path string, p *pedestal.Pedestal, run provenance) error {
	if p.Shape != run.shape && run.shape != (frame.Shape{}) || used.Darks != 0 && p.Darks != used.Darks {
		return fmt.Errorf("%s now has %d darks of %v, not those of the run", path, p.Darks, p.Shape)
	}
	return nil
}

// mask returns the zero mask for one that is gone. That leaves only its pixels undrawn: the totals count them.
func (used pedestalSettings) mask(run provenance) frame.Mask {
	if path, err := locate(used.Mask, run.path); used.Mask != "" && err == nil {
		if mask, err := format.ReadMask(path); err == nil && mask.Shape == run.shape {
			return mask
		}
	}
	return frame.Mask{}
}

// read returns a saved pedestal as the run's options left it.
func (used pedestalSettings) read(path string, run provenance) (*pedestal.Pedestal, error) {
	p, err := format.ReadPedestal(path)
	if err != nil {
		return nil, err
	}
	if used.Threshold.IsPlain() {
		p.Auto = nil
	} else if p.Auto != nil && used.CommonMode == pedestal.NoCommonMode {
		p.Auto = p.Auto.WithoutCommonMode()
	}
	_ = p.Exclude(used.mask(run)) // a pedestal of another shape is refused later
	return p, nil
}

func (b *builder) measureDarks(files paths.List, used pedestalSettings, run provenance) (*pedestal.Pedestal, []error, error) {
	darks, err := b.OpenFrames(files...)
	if err != nil {
		return nil, nil, err
	}
	defer darks.Close()
	p, warnings, err := b.measure(darks, false, used, run)
	if err == nil {
		b.markRest(darks.Info(), files[0])
	}
	return p, warnings, err
}

// measure takes darks or, if lit, data.
func (b *builder) measure(frames frame.Source, lit bool, used pedestalSettings, run provenance) (*pedestal.Pedestal, []error, error) {
	o := pedestal.Options{Samples: used.Samples, Threshold: used.Threshold, CommonMode: used.CommonMode, Lit: lit}
	if frames.Info().Shape == run.shape {
		o.Mask = used.mask(run)
	}
	o.Compute.Progress = b.Progress("pedestal", frames.Info().Frames)
	p, summary, err := pedestal.Measure(b.ctx, frames, o)
	if err != nil {
		return nil, nil, err
	}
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
