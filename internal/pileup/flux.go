// Package pileup learns what the resolver needs to know of a sensor and its light, and
// estimates from clusters how much their photons overlapped.
package pileup

import (
	"math"
	"strconv"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/kernel/resolve"
)

// Census counts where and when clusters were found.
type Census struct {
	Shape           frame.Shape
	Size            int      // of their windows
	Hits            []uint32 // clusters centred on each pixel
	frames          int
	clusters, pairs float64 // the second within frames
}

// AddFrame takes the number of a frame's clusters.
func (c *Census) AddFrame(clusters int) {
	c.frames, c.clusters, c.pairs = c.frames+1, c.clusters+float64(clusters), c.pairs+float64(clusters*(clusters-1))
}

// Estimate is what a Census says of the photons, if they came at random.
type Estimate struct {
	Flux       float64 // over all pixels and frames
	LocalFlux  float64 // where and when the photons land
	PeakFlux   float64 // the same, or more in a focus that is smaller than a window
	Overlapped float64 // the share that had another within resolve.Reach
	Lost       float64 // the share that gave no cluster of its own
}

// Estimate uses that a photon gives a cluster only if it is the strongest in its window. So where F photons
// fall on a window, 1 - exp(-F) clusters do, as in Matérn's second hard-core process.
func (c *Census) Estimate() (e Estimate) {
	const (
		enough  = 50   // clusters, to tell their rate by
		fullest = 0.95 // beyond this, clusters say nothing of the flux
	)
	if c.clusters == 0 {
		return e
	}
	bursts := max(c.pairs*float64(c.frames)/(c.clusters*c.clusters), 1)
	rows, cols, window := c.Shape.Rows, c.Shape.Cols, float64(max(c.Size, 3)*max(c.Size, 3))
	below := make([]int64, (rows+1)*(cols+1)) // above and left of each corner between pixels
	for y := range rows {
		var left int64
		for x, hits := range c.Hits[y*cols:][:cols] {
			left += int64(hits)
			below[(y+1)*(cols+1)+x+1] = below[y*(cols+1)+x+1] + left
		}
	}
	// Many clusters are sampled, since the logarithms would take longer than a short run.
	var clusters, photons, inPixel, inBox float64
	for i, step, due := 0, int64(c.clusters)>>16+1, int64(0); i < len(c.Hits); i++ {
		if due += int64(c.Hits[i]); due < step || c.Hits[i] == 0 {
			continue
		}
		x, y, weight, rate := i%cols, i/cols, float64(due/step), 0.0
		due %= step
		for reach := max(c.Size/2, 1); ; reach = 3*reach + 1 {
			left, right, top, bottom := max(x-reach, 0), min(x+reach+1, cols), max(y-reach, 0)*(cols+1), min(y+reach+1, rows)*(cols+1)
			others, area := below[bottom+right]-below[bottom+left]-below[top+right]+below[top+left]-1, (right-left)*(bottom-top)/(cols+1)
			if reach == max(c.Size/2, 1) {
				inPixel, inBox = inPixel+float64(weight*float64(c.Hits[i]-1)), inBox+weight*float64(others)/float64(area)
			}
			if rate = float64(others) / float64(area) / float64(c.frames); others >= enough || area == rows*cols {
				break
			}
		}
		filled := min(max(rate*window*bursts, 1e-9), fullest)
		inWindow := -math.Log1p(-filled)
		stand := float64(weight * inWindow / filled)
		clusters, photons = clusters+weight, photons+stand
		e.LocalFlux += stand * inWindow / window
		e.Overlapped -= float64(stand * math.Expm1(-inWindow/window*4*resolve.Reach*resolve.Reach))
	}
	if clusters == 0 {
		return e
	}
	if e.PeakFlux = e.LocalFlux; inPixel > 1.4*inBox+enough {
		e.PeakFlux *= window
	}
	return Estimate{Rounded(c.clusters * photons / clusters / float64(c.frames) / float64(rows*cols)),
		Rounded(e.LocalFlux / photons), Rounded(e.PeakFlux / photons), Rounded(e.Overlapped / photons), Rounded(1 - clusters/photons)}
}

// BeyondWindows estimates the photons that left no trace in windows of a size, for each that did, from the share of those that
// overlapped. It takes a stronger photon beside one, and a still stronger beside that. The factors are from synthetic runs.
func BeyondWindows(overlapped float64, size int) float64 {
	inWindow := -math.Log1p(-min(overlapped, 0.99)) / (4 * resolve.Reach * resolve.Reach) * float64(size*size)
	return Rounded(0.022 * inWindow * inWindow / (1 + inWindow/2))
}

// Rounded keeps four digits. That hides the last bit of a logarithm, in which processors differ.
func Rounded(v float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'e', 3, 64), 64)
	return rounded
}
