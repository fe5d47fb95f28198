package eta

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/photon"
)

// Flat holds the images of a flat field, and corrects those of a sample.
type Flat struct {
	images  []Image // of each energy window
	totals  Totals
	filling []float64 // of each window, or wellFilled if nothing may stand in for it
	// line is the image of the main line, if a window needs it.
	line       Image
	lineEnergy float64
}

// NewFlat places the photons of a flat field. It takes the options of the sample's Imager.
func NewFlat(ctx context.Context, t *Tables, flat cluster.Source, o Options) (*Flat, error) {
	fill := func(o Options) (*Imager, error) {
		imager, err := NewImager(t, o)
		if err != nil {
			return nil, err
		}
		return imager, imager.Add(ctx, flat)
	}
	return newFlat(flat.Name(), o, fill, func() (spectrum, error) {
		if t.stored.Method == Resolve {
			return t.spectrum(ctx, exposureOf(flat, enoughForLight, o), o)
		}
		return t.spectrum(ctx, exposure{clusters: flat}, o)
	})
}

// NewPhotonFlat is NewFlat for a flat field whose photons are placed already.
func NewPhotonFlat(ctx context.Context, flat photon.Source, o Options) (*Flat, error) {
	fill := func(o Options) (*Imager, error) {
		imager, err := NewPhotonImager(o)
		if err != nil {
			return nil, err
		}
		return imager, imager.AddPhotons(ctx, flat)
	}
	return newFlat(flat.Name(), o, fill, func() (spectrum, error) { return photonSpectrum(ctx, flat, o) })
}

// filler returns an Imager with a flat field's photons.
type filler func(Options) (*Imager, error)

func newFlat(name string, o Options, fill filler, wholeSpectrum func() (spectrum, error)) (*Flat, error) {
	o.Sink, o.Photons, o.Groups = nil, nil, nil
	images, totals, err := fill.images(name, o)
	if err != nil {
		return nil, err
	}
	energies, err := wholeSpectrum()
	if err != nil {
		return nil, err
	}
	f := &Flat{images: images, totals: totals, filling: slices.Repeat([]float64{wellFilled}, len(images))}
	for i, window := range o.roundedWindows() {
		if energies.hardlyFills(window) {
			f.filling[i] = energies.filling(window)
		}
	}
	if slices.Min(f.filling) >= wellFilled {
		return f, nil
	}
	line := band(energies.mainLine(), binRatio)
	o.Windows, o.Compute.Progress = []cluster.EnergyRange{{Lo: float64(line[0]), Hi: float64(line[1])}}, nil
	if images, _, err = fill.images(name, o); err != nil {
		return nil, err
	}
	f.line, f.lineEnergy = images[0], float64(energies.mainLine())
	return f, nil
}

func (fill filler) images(name string, o Options) ([]Image, Totals, error) {
	imager, err := fill(o)
	if err != nil {
		return nil, Totals{}, err
	}
	images, err := imager.Images()
	if err != nil {
		return nil, Totals{}, fmt.Errorf("%s: %w", name, err)
	}
	return images, imager.Totals(), nil
}

// Totals counts the flat field's clusters or photons.
func (f *Flat) Totals() Totals { return f.totals }

// Covers reports whether the flat field can correct the image of an energy window, counted from 0.
func (f *Flat) Covers(window int) bool {
	return f.filling[window] < wellFilled || f.images[window].Photons() > 0
}

// Correct is Image.Corrected for the image of an energy window, given the totals
// of its Imager. Where the flat field hardly fills the window, the response is
// that at the flat field's main line.
func (f *Flat) Correct(window int, image Image, totals Totals) ([]float32, Correction, error) {
	flat, lineEnergy := f.imageFor(window, image, totals)
	values, c, err := image.Corrected(flat)
	c.LineEnergy = lineEnergy
	return values, c, err
}

// imageFor also returns the energy of the main line, if that stands in for the window.
func (f *Flat) imageFor(window int, image Image, totals Totals) (Image, float64) {
	own := f.images[window]
	if f.filling[window] >= wellFilled || slices.Equal(own.Counts, image.Counts) && own.Photons() > 0 || f.sameLight(window, image, totals) {
		return own, 0
	}
	return f.line, f.lineEnergy
}

// sameLight reports whether a window cuts a good part from the same line in the
// sample and in the flat field. Each pixel's gain then decides how much, which
// only that window's own flat field shows.
func (f *Flat) sameLight(window int, image Image, totals Totals) bool {
	const goodPart, alike = 0.1, 1.25
	share := func(m Image, t Totals) float64 { return float64(m.Photons()) / float64(cmp.Or(t.Photons, t.Clusters)) }
	return f.filling[window] >= goodPart && share(image, totals) <= alike*share(f.images[window], f.totals)
}
