package job

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/base/words"
)

func (r imagingReport) imageShape() frame.Shape {
	return eta.Image{Sensor: r.Sensor, Zoom: r.Zoom}.Shape()
}

func (r *imagingReport) createImage(path string, values frame.Type, grouped bool, o format.CreateOptions) (*format.ImageWriter, error) {
	if grouped {
		return format.CreateGroupImages(path, r.imageShape(), values, len(r.Windows), o)
	}
	return format.CreateImages(path, r.imageShape(), values, len(r.Windows), o)
}

// reserveGroups refuses groups whose images the memory cannot hold.
func (m *imaging) reserveGroups() error {
	if m.sorter == nil {
		return nil
	}
	each := m.bytes()
	if m.out.Values != nil {
		each += m.bytes()
	}
	if strings.EqualFold(filepath.Ext(m.path), ".png") {
		each += m.bytes() * 3 / 2 // its encoder holds the values and their greys
	}
	return m.sorter.Reserve(imageInWords(m.options), each)
}

// writeImages corrects the images, completes their report, and commits the file, which may be nil.
// With groups it writes theirs, and the images of all frames only choose the correction.
func (m *imaging) writeImages(ctx context.Context, whole []eta.Image, groups eta.Groups, r *imagingReport, file *format.ImageWriter,
	warnf func(string, ...any)) (described format.ImageGroups, err error) {
	for i, image := range whole {
		r.Windows[i].Photons = image.Photons()
	}
	images := len(whole)
	if groups.IsGrouped() {
		images *= len(groups.Groups)
		described = r.describeGroups(groups)
	}
	write := func(values []byte) (err error) {
		switch {
		case ctx.Err() != nil:
			err = fmt.Errorf("stopped writing %s: %w", m.path, context.Cause(ctx))
		case file != nil:
			err = file.Write(values)
		}
		if err == nil && m.out.Values != nil {
			err = m.out.Values(values, images*len(values))
		}
		return err
	}
	if groups.IsGrouped() && file != nil {
		err = file.SetGroups(described)
	}
	switch {
	case err != nil:
	case groups.IsGrouped():
		err = m.writeGroups(whole, groups, r, write)
	default:
		err = m.writeWhole(whole, r, write)
	}
	if err != nil {
		return described, err
	}
	r.warnOfBlindBins(warnf)
	if file != nil {
		err = file.Commit(r.imagingSettings, r.imagingOutcome)
	}
	return described, err
}

func (m *imaging) writeWhole(images []eta.Image, r *imagingReport, write func([]byte) error) error {
	for i, image := range images {
		values := unsafeslice.Bytes(image.Counts)
		if m.flat != nil {
			corrected, c, err := m.flat.Correct(i, image, r.Totals)
			if err != nil {
				return about(m.Flat.String(), err)
			}
			r.Windows[i].Correction, values = &c, unsafeslice.Bytes(corrected)
		}
		if err := write(values); err != nil {
			return err
		}
	}
	return nil
}

func (m *imaging) writeGroups(whole []eta.Image, groups eta.Groups, r *imagingReport, write func([]byte) error) error {
	c, err := r.correctBy(m.flat, whole, r.Totals)
	for g := 0; g < len(groups.Images) && err == nil; g++ {
		for window := 0; window < len(whole) && err == nil; window++ {
			err = write(c.values(window, groups.Images[g][window]))
		}
	}
	return err
}

// correcting corrects the images of all groups alike. The zero value leaves them as counts.
type correcting struct {
	windows []*eta.Corrector
	room    []float32
}

// correctBy also reports the corrections. The flat field may be nil.
func (r *imagingReport) correctBy(flat *eta.Flat, whole []eta.Image, totals eta.Totals) (c correcting, _ error) {
	for i := 0; flat != nil && i < len(whole); i++ {
		one, err := flat.Corrector(i, whole[i], totals)
		if err != nil {
			return c, about(r.Flat.String(), err)
		}
		c.windows, r.Windows[i].Correction = append(c.windows, one), new(one.Correction)
	}
	return c, nil
}

// values are valid until the next call.
func (c *correcting) values(window int, image eta.Image) []byte {
	if c.windows == nil {
		return unsafeslice.Bytes(image.Counts)
	}
	c.room = c.windows[window].Append(c.room[:0], image)
	return unsafeslice.Bytes(c.room)
}

func (r *imagingReport) warnOfBlindBins(warnf func(string, ...any)) {
	for _, window := range r.Windows {
		if c := window.Correction; c != nil && c.BlindBins > 0 {
			warnf("%s is dark in %s%s, so the image is NaN there; that leaves out %s",
				r.Flat, words.CountOf(c.BlindBins, "bin"), window.at(), words.CountOf(c.BlindPhotons, "photon"))
		}
	}
}

// describeGroups needs the photons of the report's windows.
func (r *imagingReport) describeGroups(groups eta.Groups) format.ImageGroups {
	d := format.ImageGroups{List: groups.List, GroupPhotons: groups.Photons, UngroupedPhotons: make([]int64, len(r.Windows))}
	for i := 0; groups.LeftOut() > 0 && i < len(r.Windows); i++ {
		d.UngroupedPhotons[i] = r.Windows[i].Photons
		for _, photons := range groups.Photons {
			d.UngroupedPhotons[i] -= photons[i]
		}
	}
	return d
}

// writeImageGroups is the part of a summary about the groups, if there are any.
func writeImageGroups(w io.Writer, g format.ImageGroups) {
	const mostShown = 8
	writeGroups(w, g.List)
	for i := 0; len(g.Groups) <= mostShown && i < len(g.GroupPhotons); i++ {
		var rates []string
		for _, photons := range g.GroupPhotons[i] {
			rates = append(rates, fmt.Sprintf("%s, %.5g per frame", words.CountOf(photons, "photon"), float64(photons)/float64(max(g.Groups[i].Frames, 1))))
		}
		fmt.Fprintf(w, "  %s: %s.\n", shownValue(g.Groups[i].Value), strings.Join(rates, "; "))
	}
}
