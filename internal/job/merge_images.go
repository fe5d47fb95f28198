package job

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/internal/job/shard"
)

// storedImages is a file of images that is being read.
type storedImages[Summary any] struct {
	format.ImageGroups
	Settings imagingSettings
	Summary  Summary

	frame.Source `json:"-"`
	crc          uint32
}

type imagePart = storedImages[imagingOutcome]

func openImages[Summary any](r *run, path string) (*storedImages[Summary], error) {
	if strings.EqualFold(filepath.Ext(path), ".png") {
		return nil, fmt.Errorf("%s holds only shades of grey, which do not add up; write the images to merge as .npy, .tif or .h5", path)
	}
	s := new(storedImages[Summary])
	name, _, err := sidecar.Load(path, string(shard.Image), sidecar.Whole, s)
	if err != nil {
		return nil, err
	}
	if err := s.CheckGroups(); err != nil {
		return nil, fmt.Errorf("%s: %w: %w", name, frame.ErrCorrupt, err)
	}
	if s.Source, err = format.OpenFrames(path, format.FrameOptions{}); err != nil {
		return nil, err
	}
	r.keep(s)
	r.protect(WithSidecars(path)...)
	return s, nil
}

func (s *storedImages[Summary]) checkHolds(images int, shape frame.Shape, t frame.Type) error {
	if info := s.Info(); info.Frames != images || info.Shape != shape || info.Type != t {
		return fmt.Errorf("%s: %w: it does not hold the %s of %v %s that its JSON describes", info.Name, frame.ErrCorrupt, words.Count(images, "image"), shape, t)
	}
	return nil
}

// imageMerge adds up images, of which it holds only one of each energy window at a time.
type imageMerge struct {
	parts  []*imagePart
	report imagingReport
	groups format.ImageGroups
	shares [][]shard.Share // of each group, or of the one image
	values frame.Type      // of the parts
	room   frame.Batch
}

func (r *run) mergeImages(ctx context.Context, set *shard.Set, path string) (Report, error) {
	m, err := r.openImageMerge(set)
	if err != nil {
		return nil, err
	}
	var flat *eta.Flat
	values := m.values
	if first := m.parts[0]; first.Settings.Origin.Task != nil && first.Summary.FlatTotals != nil {
		if flat, err = r.readFlatPart(shard.FlatPath(set.Paths()[0]), m.report); err != nil {
			return nil, err
		}
		values = frame.Float32
	}
	file, err := m.report.createImage(path, values, m.groups.IsGrouped(), r.createOptions())
	if err != nil {
		return nil, err
	}
	r.keep(file)
	c, err := m.chooseCorrection(ctx, flat)
	if err == nil && m.groups.IsGrouped() {
		err = file.SetGroups(m.groups)
	}
	if err == nil {
		err = m.write(ctx, file, c, r.env.Progress("merging", len(m.shares)))
	}
	if err == nil && m.parts[0].Settings.Origin.Task == nil {
		err = m.checkNoCopies()
	}
	if err != nil {
		return nil, err
	}
	m.report.Image = path
	m.report.warnOfBlindBins(r.warnf)
	return mergedImages{mergeReport{path, shard.Image, set.Paths()}, m.report, m.groups}, file.Commit(m.report.imagingSettings, m.report.imagingOutcome)
}

func (r *run) openImageMerge(set *shard.Set) (*imageMerge, error) {
	m := &imageMerge{values: frame.Uint32}
	for _, path := range set.Paths() {
		p, err := openImages[imagingOutcome](r, path)
		if err != nil {
			return nil, err
		}
		m.parts = append(m.parts, p)
		m.report.add(p.Settings, p.Summary)
	}
	m.report.takeOrigin(set)
	if m.report.Windows[0].Correction != nil {
		m.values = frame.Float32
	}
	const bytesPerBin = 4 + 4 + 8 // of each window: the flat field, all the counts, and the response
	shape, windows := m.report.imageShape(), len(m.report.Windows)
	if err := hostmem.Check("merging images of "+shape.String(), (windows+1)*shape.Pixels()*bytesPerBin); err != nil {
		return nil, err
	}
	for _, p := range m.parts {
		images := windows
		if p.IsGrouped() {
			images *= len(p.Groups)
		}
		if err := p.checkHolds(images, shape, m.values); err != nil {
			return nil, err
		}
	}
	m.room = frame.NewBatch(m.parts[0].Info(), 1)
	return m, m.matchGroups(set)
}

func (m *imageMerge) matchGroups(set *shard.Set) error {
	lists, windows := make([]group.List, len(m.parts)), len(m.report.Windows)
	for i, p := range m.parts {
		if len(p.GroupPhotons) != len(p.Groups) || slices.ContainsFunc(p.GroupPhotons, func(each []int64) bool { return len(each) != windows }) {
			return fmt.Errorf("%s: %w: its JSON lacks the photons of its groups", p.Info().Name, frame.ErrCorrupt)
		}
		lists[i] = p.List
	}
	all, shares, err := set.MatchGroups(lists)
	if m.shares = shares; err != nil || !all.IsGrouped() {
		return err
	}
	photons := make([][]int64, len(shares))
	for g := range photons {
		photons[g] = make([]int64, windows)
		for _, s := range shares[g] {
			for window, count := range m.parts[s.Part].GroupPhotons[s.Group] {
				photons[g][window] += count
			}
		}
	}
	m.groups = m.report.describeGroups(eta.Groups{List: all, Photons: photons})
	return nil
}

// each passes on every part's image of a group and a window.
func (m *imageMerge) each(ctx context.Context, group, window int, add func(p *imagePart, values []byte) error) error {
	for _, s := range m.shares[group] {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		p := m.parts[s.Part]
		if err := p.Read(s.Group*len(m.report.Windows)+window, m.room); err != nil {
			return err
		}
		if p.Settings.Origin.Task == nil {
			p.crc = crc32.Update(p.crc, crc32.IEEETable, m.room.Pixels)
		}
		if err := add(p, m.room.Pixels); err != nil {
			return err
		}
	}
	return nil
}

func (m *imageMerge) addCounts(ctx context.Context, group, window int, sums []uint32) error {
	return m.each(ctx, group, window, func(p *imagePart, values []byte) error {
		for bin, count := range unsafeslice.As[uint32](values) {
			if sums[bin] += count; sums[bin] < count {
				return fmt.Errorf("%s takes a bin past the limit of %d photons", p.Info().Name, uint32(math.MaxUint32))
			}
		}
		return nil
	})
}

// addCorrected is for images that were each divided by a response. That averages 1, so they add up.
func (m *imageMerge) addCorrected(ctx context.Context, group, window int, exact []float64, into []float32) error {
	clear(exact)
	err := m.each(ctx, group, window, func(_ *imagePart, values []byte) error {
		for bin, value := range unsafeslice.As[float32](values) {
			exact[bin] += float64(value)
		}
		return nil
	})
	blind := 0
	for bin, sum := range exact {
		if into[bin] = float32(sum); math.IsNaN(sum) {
			blind++
		}
	}
	if c := m.report.Windows[window].Correction; c != nil {
		c.BlindBins = max(c.BlindBins, blind)
	}
	return err
}

func (m *imageMerge) newImage() eta.Image {
	return eta.Image{Sensor: m.report.Sensor, Zoom: m.report.Zoom, Counts: hostmem.Large[uint32](m.report.imageShape().Pixels())}
}

func (m *imageMerge) write(ctx context.Context, file *format.ImageWriter, c correcting, advance func(int)) (err error) {
	sum := m.newImage()
	var exact []float64
	if m.values == frame.Float32 {
		exact = make([]float64, len(sum.Counts))
	}
	for g := range m.shares {
		for window := range m.report.Windows {
			if clear(sum.Counts); exact == nil {
				err = m.addCounts(ctx, g, window, sum.Counts)
			} else {
				err = m.addCorrected(ctx, g, window, exact, unsafeslice.As[float32](unsafeslice.Bytes(sum.Counts)))
			}
			if err == nil {
				err = file.Write(c.values(window, sum))
			}
			if err != nil {
				return err
			}
		}
		advance(g + 1)
	}
	return nil
}

// checkNoCopies finds a run that is there under two names. An image has no fingerprint of its frames.
func (m *imageMerge) checkNoCopies() error {
	type content struct {
		placed int64
		crc    uint32
	}
	seen := map[content]string{}
	for _, p := range m.parts {
		key := content{p.Summary.Placed, p.crc}
		if other, twice := seen[key]; twice && key.placed > 0 {
			return fmt.Errorf("%s and %s hold the very same image, so one run would be counted twice", other, p.Info().Name)
		}
		seen[key] = p.Info().Name
	}
	return nil
}

type mergedImages struct {
	mergeReport
	imagingReport
	format.ImageGroups
}

func (r mergedImages) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Merged %s, with %s.\n", words.Count(len(r.Parts), "part"), words.CountOf(r.Frames, "frame"))
	r.writePhotons(w)
	writeImageGroups(w, r.ImageGroups)
	WriteWritten(w, r.Output)
}
