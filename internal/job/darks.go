package job

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/autopedestal"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/paths"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/h5"
	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
	"github.com/sluice-xray/sluice/pedestal"
)

// Darks say where a stage's pedestal comes from.
type Darks struct {
	Dark     paths.List `json:"dark" placeholder:"DARK" help:"${dark=Dark frames, as files, a folder or a pattern, from which the pedestal is measured (default: it is seen between the photons of the first frames).}"`
	Pedestal string     `json:"pedestal" placeholder:"FILE" help:"${pedestal=In place of dark frames: a pedestal that sluice pedestal saved, or one in a .npy, .npz, HDF5 or text file.}"`
	Measuring
}

// Measuring says how darks become a pedestal.
type Measuring struct {
	Samples    *int   `json:"samples" placeholder:"N" help:"Darks that warm the pedestal up, and its memory from then on (default: 1000)."`
	Mask       string `json:"mask" placeholder:"FILE" help:"One frame that is not 0 for each pixel to leave out, or a master that has a pixel mask."`
	CommonMode string `json:"common_mode" placeholder:"GROUP" help:"Subtract the shift of each row, column, frame or ROWSxCOLS block; auto finds the groups, and none leaves it (default: auto, or none with a plain threshold)."`

	Threshold pedestal.Threshold `json:"threshold" default:"" enum:",auto,track,fixed" placeholder:"RULE" help:"${threshold=auto (the default) lets the pedestal correct itself; track and fixed are aare's plain rules, with the current noise and with that of the warm-up.}"`
	KeepHot   bool               `json:"keep_hot" help:"Leave pixels that flicker or are noisy unmasked."`
}

func (m Measuring) checkMeasuring() error {
	if m.Samples != nil && (*m.Samples < pedestal.MinSamples || *m.Samples > pedestal.MaxSamples) {
		return Usagef("%w must be from %d to %d, not %d", named("samples"), pedestal.MinSamples, pedestal.MaxSamples, *m.Samples)
	}
	if err := m.Threshold.Check(); err != nil || m.CommonMode == pedestal.AutoCommonMode || m.CommonMode == pedestal.NoCommonMode {
		return Usage(err)
	}
	// The frames' shape is not known yet, so this checks the spelling alone.
	_, err := commonmode.Group(m.CommonMode, frame.Shape{Rows: 1 << 14, Cols: 1 << 14})
	return Usage(err)
}

// rule returns the threshold, or its default.
func (m Measuring) rule() pedestal.Threshold { return cmp.Or(m.Threshold, pedestal.Auto) }

// commonMode returns the setting that an output keeps. The Corrections name the groups that were found.
func (m Measuring) commonMode(p *pedestal.Pedestal) string {
	if !m.Threshold.IsPlain() && m.CommonMode == pedestal.NoCommonMode {
		return m.CommonMode
	}
	return p.CommonMode
}

// Given reports whether the options name darks or a pedestal.
func (d Darks) Given() bool { return d.Dark != nil || d.Pedestal != "" }

// FromStream stands for the file of darks where those are a stream's first frames.
const FromStream = "the stream's first frames"

// darkFile returns the name that an output keeps of its darks.
func (d Darks) darkFile() paths.List {
	if d.Dark.String() == FromStream {
		return nil
	}
	return d.Dark
}

// checkOne is for a stage that cannot do without a pedestal.
func (d Darks) checkOne() error {
	switch {
	case d.Dark != nil && d.Pedestal != "":
		return Usagef("give either %w with dark frames, or %w with a saved pedestal", named("dark"), named("pedestal"))
	case !d.Given() && d.Threshold.IsPlain():
		return Usagef("%w needs either %w with dark frames, or %w with a saved pedestal", option.With("threshold", d.Threshold), named("dark"), named("pedestal"))
	}
	return d.checkMeasuring()
}

// readMask returns the zero mask if there is none.
func (r *run) readMask(path string) (frame.Mask, error) {
	r.protect(format.FileOf(path))
	mask, err := load(&r.in.Mask, path, format.ReadMask)
	if mask == nil {
		return frame.Mask{}, err
	}
	bad := 0
	for _, isBad := range mask.Bad {
		if isBad {
			bad++
		}
	}
	if 2*bad > len(mask.Bad) {
		r.warnf("%s leaves out %d of %d pixels; in a mask, a good pixel is 0", mask.Name, bad, len(mask.Bad))
	}
	if r.given.Mask == nil {
		r.warnOfTags(path, *mask)
	}
	return *mask, nil
}

// warnOfTags counts the pixels of a pixel_mask that NXmx takes for good, though they are not 0.
func (r *run) warnOfTags(name string, mask frame.Mask) {
	file := format.FileOf(name)
	if name != file && !strings.HasSuffix(name, "pixel_mask") {
		return
	}
	tagged, _ := h5.TaggedPixels(file) // the mask has been read, so an error is about another
	if len(tagged) == 0 || tagged[len(tagged)-1] >= len(mask.Bad) {
		return
	}
	outcome := fmt.Sprintf("they are used; to leave them out, name the dataset, as in %s:DATASET", file)
	if mask.Bad[tagged[0]] {
		outcome = fmt.Sprintf("they are left out, since the dataset is named; to use them, give just %s", file)
	}
	r.warnf("%s marks %s only with bits above 15, which in NXmx are tags and no faults; %s", name, words.Count(len(tagged), "pixel"), outcome)
}

// openDarks opens the dark frames and reads the mask, and refuses those that cannot belong to the data.
func (r *stageRun) openDarks(d Darks) (err error) {
	r.darks = d
	if r.darkFrames, err = r.arranged(r.in.Darks); err != nil {
		return err
	}
	r.protect(WithSidecars(format.FileOf(d.Pedestal))...)
	if d.Dark != nil && r.darkFrames == nil && r.in.Pedestal == nil {
		if kind, _ := format.KindOf(d.Dark[0]); kind == format.Pedestal {
			return fmt.Errorf("%s is a saved pedestal, not dark frames; give it as %w", d.Dark, named("pedestal"))
		}
		if r.darkFrames, err = r.openBeside(d.Dark); err != nil {
			return err
		}
		if err := r.checkNoDarksInData(); err != nil {
			return err
		}
	}
	if r.darkFrames != nil {
		darks := r.darkFrames.Info()
		r.protect(darks.Files...)
		if r.sensor != (frame.Shape{}) && darks.Shape != r.sensor {
			return fmt.Errorf("the darks in %s are %v, but the frames of %s are %v (rows x columns)", d.Dark, darks.Shape, r.info.Name, r.sensor)
		}
		if err := cmp.Or(r.info.CheckSamePixels(darks), r.expect(d.Dark.String(), darks.Shape)); err != nil {
			return err
		}
	}
	if r.mask, err = r.readMask(d.Mask); err != nil {
		return err
	} else if r.sensor == (frame.Shape{}) {
		return r.expectStored(d.Mask, r.mask.Shape)
	}
	if err := r.placeMask(r.info); err != nil {
		return err
	}
	return cmp.Or(r.mask.CheckFor(r.info), r.recogniseValues())
}

// placeMask has the mask follow the frames, unless it was made from such assembled ones.
func (r *stageRun) placeMask(frames frame.Info) error {
	placed, err := isInPlace(r.darks.Mask, r.in.Assembled.Mask, frames)
	if !placed {
		r.mask = format.FollowMask(frames, r.mask)
	}
	return err
}

// checkNoDarksInData refuses data that a wide pattern has made of the darks and the data together.
// One file that is named as both may be meant so.
func (r *stageRun) checkNoDarksInData() error {
	marked := paths.Marked(r.Data, paths.Darks)
	if !slices.Contains(marked, false) {
		return nil
	}
	darks := map[string]bool{}
	for _, file := range r.darkFrames.Info().Files {
		darks[filepath.Clean(file)] = true
	}
	for i, file := range r.Data {
		if !marked[i] || !darks[filepath.Clean(file)] {
			continue
		}
		if len(r.darks.Dark) > 1 || format.IsSet(r.darks.Dark[0]) {
			return fmt.Errorf("%s is among the data, and in %w too; leave the darks out of the data", file, named("dark"))
		}
		r.warnf("%s is among the data, and in %w too, so its frames count as both", file, named("dark"))
	}
	return nil
}

// expectStored is expect for a file that may have the shape of the frames before they are assembled, or after.
func (r *stageRun) expectStored(name string, shape frame.Shape) error {
	if r.Reading != r.unassembled() {
		return nil
	}
	return r.expect(name, shape)
}

// firstHeader is zero for a stream. Of frames that have none, it says what the options do.
func (r *stageRun) firstHeader() frame.Header {
	if c := r.calibrating(); c != nil && r.info.Fields&frame.HasGainMode == 0 {
		return frame.Header{HighGain: c.hg0}
	}
	var first [1]frame.Meta
	if r.streamed || r.info.Fields&frame.HasGainMode == 0 || frame.ReadMeta(r.data, 0, first[:]) != nil {
		return frame.Header{}
	}
	return first[0].Header
}

// loadPedestal reads a saved pedestal, and applies those options that still can apply.
func (r *stageRun) loadPedestal() (err error) {
	d := r.darks
	if d.Pedestal == "" {
		return nil
	}
	if r.in.Pedestal == nil {
		if r.in.Pedestal, err = format.ReadPedestalFor(r.firstHeader(), d.Pedestal); err != nil {
			return err
		}
	}
	p := *r.in.Pedestal
	if r.sensor != (frame.Shape{}) {
		placed, warning, err := format.FollowPedestal(r.info, &p)
		if err != nil {
			return err
		} else if p = *placed; warning != nil && !d.Threshold.IsPlain() && d.CommonMode != pedestal.NoCommonMode {
			r.warn(warning)
		}
	}
	if err := cmp.Or(r.expectStored(d.Pedestal, p.Shape), r.chooseCorrections(&p)); err != nil {
		return err
	}
	if d.Samples != nil {
		p.Samples = *d.Samples
	}
	if r.mask.Bad != nil { // which changes the planes
		p.Mean, p.Noise, p.WarmNoise = slices.Clone(p.Mean), slices.Clone(p.Noise), slices.Clone(p.WarmNoise)
		if s := p.Stages; s != nil {
			p.Stages = new(cloneStages(*s))
		}
		p.Cells = slices.Clone(p.Cells)
		for i, cell := range p.Cells {
			p.Cells[i].Stages = cloneStages(cell.Stages)
		}
	}
	r.pedestal = &p
	if r.sensor != (frame.Shape{}) {
		info := r.info
		if r.calibrating() != nil {
			info = asRead(&p, r.data).Info()
		}
		if err := p.CheckFor(info); err != nil {
			return err
		}
	}
	return p.Exclude(r.mask)
}

func cloneStages(s pedestal.Stages) pedestal.Stages {
	for stage, plane := range s.Mean {
		s.Mean[stage] = slices.Clone(plane)
	}
	return s
}

// chooseCorrections applies the options of the common mode and of hot pixels to a saved pedestal.
func (r *stageRun) chooseCorrections(p *pedestal.Pedestal) error {
	d, measured := r.darks, cmp.Or(p.CommonMode, pedestal.NoCommonMode)
	fits := d.CommonMode == "" || d.CommonMode == measured || d.CommonMode == pedestal.AutoCommonMode && p.CommonMode != ""
	if !d.Threshold.IsPlain() && r.sensor != (frame.Shape{}) && p.Shape == r.sensor {
		auto := *autopedestal.Of(p, r.info)
		auto.KeepHot = auto.KeepHot || d.KeepHot
		if p.Auto = &auto; d.CommonMode == pedestal.NoCommonMode {
			p.Auto = auto.WithoutCommonMode()
		}
		fits = fits || d.CommonMode == pedestal.AutoCommonMode || d.CommonMode == p.Auto.CommonMode(p.Shape)
	} else if !d.Threshold.IsPlain() {
		fits = true // until the frames are known
	}
	if !fits {
		return fmt.Errorf("%s was not measured with %w, which applies to the darks too; measure it again with that option",
			d.Pedestal, option.With("common-mode", d.CommonMode))
	}
	return nil
}
