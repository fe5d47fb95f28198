package job

import (
	"context"
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// readFlatPart reads what handOnFlat wrote for the images of a report.
func (r *run) readFlatPart(path string, of imagingReport) (*eta.Flat, error) {
	stored, err := openImages[eta.FlatCounts](r, path)
	if err != nil {
		return nil, err
	}
	c, images := stored.Summary, len(of.Windows)
	if c.LineEnergy != 0 {
		images++
	}
	if stored.Settings.Origin.Job != of.Origin.Job || len(c.Filling) != len(of.Windows) {
		return nil, fmt.Errorf("%s is the flat field of another job", path)
	}
	if err := stored.checkHolds(images, of.imageShape(), frame.Uint32); err != nil {
		return nil, err
	}
	all := frame.NewBatch(stored.Info(), images)
	if err := stored.Read(0, all); err != nil {
		return nil, err
	}
	for i := range images {
		c.Images = append(c.Images, eta.Image{Sensor: of.Sensor, Zoom: of.Zoom, Counts: unsafeslice.As[uint32](all.Frame(i))})
	}
	flat, err := c.Flat()
	return flat, about(path, err)
}

// chooseCorrection does so by the counts of all parts and groups, as one command would. The flat field may be nil.
func (m *imageMerge) chooseCorrection(ctx context.Context, flat *eta.Flat) (correcting, error) {
	if flat == nil {
		return correcting{}, nil
	}
	whole, own := make([]eta.Image, len(m.report.Windows)), flat.Counts()
	var held, all float64
	for window := range whole {
		whole[window] = m.newImage()
		for g := range m.shares {
			if err := m.addCounts(ctx, g, window, whole[window].Counts); err != nil {
				return correcting{}, err
			}
		}
		held, all = held+float64(whole[window].Photons()), all+float64(m.report.Windows[window].Photons)
	}
	totals := m.report.Totals
	if isOwnFlat(whole, totals, own) {
		return m.report.correctBy(flat, own.Images[:len(whole)], own.Totals)
	}
	if held < all { // the parts have no image of the frames in no group
		totals.Photons, totals.Clusters = int64(float64(totals.Photons)*held/all), int64(float64(totals.Clusters)*held/all)
	}
	return m.report.correctBy(flat, whole, totals)
}

// isOwnFlat reports whether the sample served as its flat field, which must then not erase it. One command
// sees that from equal counts, but a few photons of a shard come to lie in other bins than the whole run's.
func isOwnFlat(sample []eta.Image, totals eta.Totals, flat eta.FlatCounts) bool {
	var excess, photons float64 // which are about equal for another exposure
	for window, image := range sample {
		for bin, count := range image.Counts {
			over := max(float64(count)-float64(flat.Images[window].Counts[bin]), 0)
			excess, photons = excess+over*over, photons+float64(count)
		}
	}
	return totals.Frames == flat.Totals.Frames && math.Abs(float64(totals.Placed-flat.Totals.Placed)) <= 0.002*float64(totals.Placed) && excess < 0.1*photons
}
