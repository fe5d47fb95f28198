package profile

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/photon"
	"github.com/sluice-xray/sluice/region"
)

// Feature is what the light shows.
type Feature string

// The features.
const (
	Line Feature = "line"
	Edge Feature = "edge"
)

// ErrNotFound is the cause when the light does not show the feature.
var ErrNotFound = errors.New("nothing to project along")

// Options are the settings of Measure. The zero Options find a line.
type Options struct {
	Of Feature
	// Curve, if set, is that of another run's line, and is used as it is.
	Curve *Curve
	// Bin is the width of the result's bins. By default it suits the feature. It does not limit what is measured.
	Bin float64
	// Dispersion, if it is not 0, is the energy that is lost for each pixel beyond the line.
	Dispersion float64
	Regions    *region.Set              // only the pixels in any of them count
	Mask       frame.Mask               // pixels that saw no light, or whose photons do not count
	Keep       func(photon.Photon) bool // if set, only these count
	Groups     *group.Sorter            // of the frames of all lists, one list after another
	Progress   func(done int)           // counts the frames of both passes
}

// Check refuses options that are wrong whatever the photons show.
func (o Options) Check() error {
	switch {
	case o.Of != "" && o.Of != Line && o.Of != Edge:
		return fmt.Errorf("%w is line or edge, not %q", option.Named("of"), o.Of)
	case o.Bin != 0 && !(o.Bin >= 0.001 && o.Bin <= 1000):
		return fmt.Errorf("%w must be from 0.001 to 1000 pixels, not %v", option.Named("bin"), o.Bin)
	case !(math.Abs(o.Dispersion) <= 1e12):
		return fmt.Errorf("%w cannot be %v", option.Named("dispersion"), o.Dispersion)
	case o.Of == Edge && o.Curve != nil:
		return fmt.Errorf("%w is for a line, not an edge", option.Named("curve"))
	case o.Of == Edge && o.Dispersion != 0:
		return fmt.Errorf("%w is for a line, not an edge", option.Named("dispersion"))
	case o.Curve != nil:
		return o.Curve.Check()
	}
	return nil
}

// Profile is the light across a line or an edge.
type Profile struct {
	Of Feature `json:"of"`
	Curve
	// Ridge is where the feature was measured, a stretch at a time. It is empty if the curve was given.
	Ridge      []Point `json:"ridge"`
	Bins       Bins    `json:"bins"`
	Dispersion float64 `json:"dispersion,omitempty"`
	// Projection is of the photons in all groups.
	Projection
	Overlapped int64   `json:"overlapped"` // of its photons, those that shared their patch of charge
	LeftOut    LeftOut `json:"left_out"`
	HotPixels  int     `json:"hot_pixels"`
	group.List
	PerGroup []Projection `json:"per_group,omitempty"` // in the order of the List
	Warnings []error      `json:"-"`
}

// Point is a place on the feature. Its error is across the curve's axis.
type Point struct {
	X     float64 `json:"x"`
	Y     float64 `json:"y"`
	Error float64 `json:"error"`
}

// LeftOut counts the photons that are in no bin, each under the first cause that applies.
type LeftOut struct {
	Ungrouped     int64 `json:"ungrouped"`
	NotChosen     int64 `json:"not_chosen"` // by Options.Keep
	OutsideRegion int64 `json:"outside_region"`
	InHotSpots    int64 `json:"in_hot_spots"`
	Masked        int64 `json:"masked"`
	// BeyondBins lie in the corners that a line's bins hardly reach, or far from an edge.
	BeyondBins int64 `json:"beyond_bins"`
}

// Bins are equal intervals of position.
type Bins struct {
	First float64 `json:"first"` // where the first begins
	Width float64 `json:"width"`
	Count int     `json:"count"`
}

// Centre returns the position of a bin's middle.
func (b Bins) Centre(bin int) float64 { return b.First + (float64(bin)+0.5)*b.Width }

// Loss returns the energy that is lost at a position, which is 0 on the curve.
func (p *Profile) Loss(position float64) float64 {
	return (position - p.Coefficients[0]) * p.Dispersion
}

// Projection is what some photons show across the curve.
type Projection struct {
	Photons int64 `json:"photons"` // in the bins
	// Spread is nil without the feature, which only a group or a given Curve allows.
	*Spread
	*Transfer        // nil but for an edge
	Peaks     []Peak `json:"peaks,omitzero"` // of a line's spectrum, by ascending position

	// Raw is the photons in each bin. Counts are scaled up to what the bin would hold if it had the length of the longest.
	// For a line, they and their Errors are NaN where a bin has under a tenth of that.
	Raw, Counts, Errors []float64 `json:"-"`
}

// Spread describes the strongest narrow line, or the derivative of an edge.
type Spread struct {
	Position      float64 `json:"position"` // midway between a line's half maxima, or at half an edge's height
	PositionError float64 `json:"position_error"`
	FWHM          float64 `json:"fwhm"`
	FWHMError     float64 `json:"fwhm_error"`
	FWHMFrom      Basis   `json:"fwhm_from"`
	Fit           Fit     `json:"fit"`
}

// Basis is what an FWHM was measured on.
type Basis string

// A line's photons may be so crowded that they are placed too close together. Its FWHM is then wider than its Fit.
const (
	FromShape  Basis = "shape"  // the Fit
	FromLone   Basis = "lone"   // the same fit, to the photons that overlapped no other
	FromCrowds Basis = "crowds" // the scatter of the centres of neighbouring photons, for a Gaussian line
)

// Fit is the model behind a Spread, at some positions, on the scale of Projection.Counts.
type Fit struct {
	Positions []float64 `json:"position"`
	Counts    []float64 `json:"counts"`
	Terms     []string  `json:"terms"` // the shapes that the photons called for
	ChiSquare float64   `json:"reduced_chi2"`
}

// Peak is one of a spectrum. Its Photons are without what lies beneath it.
type Peak struct {
	Position      float64 `json:"position"`
	PositionError float64 `json:"position_error"`
	FWHM          float64 `json:"fwhm"`
	FWHMError     float64 `json:"fwhm_error"`
	Photons       float64 `json:"counts"`
	PhotonsError  float64 `json:"counts_error"`
}

// Transfer is what an edge shows of the resolution. Frequencies are in cycles per pixel.
type Transfer struct {
	Rise      float64 `json:"width_10_90"`
	RiseError float64 `json:"width_10_90_error"`
	DarkShare float64 `json:"dark_share"` // the dark side's light over the bright side's
	// These are where the MTF first falls to 50% and 10%, or nil if the bins are too coarse to tell.
	MTF50 *float64 `json:"mtf50"`
	MTF10 *float64 `json:"mtf10"`

	Frequencies []float64 `json:"frequency"`
	MTF         []float64 `json:"mtf"`
	MTFErrors   []float64 `json:"mtf_error"`

	// These are for each bin. The measured ESF is 0 on the dark side and 1 on the bright side, and the fitted LSF has an area of 1.
	ESF       []float64 `json:"esf"`
	ESFErrors []float64 `json:"esf_error"`
	FittedESF []float64 `json:"esf_fit"`
	LSF       []float64 `json:"lsf"`
}

// Measure finds the feature in the photons of all lists, and projects them along it.
func Measure(ctx context.Context, lists []photon.Source, sensor frame.Shape, o Options) (*Profile, error) {
	if err := errors.Join(o.Check(), sensor.Check()); err != nil {
		return nil, err
	}
	if o.Curve != nil && o.Curve.Sensor != sensor {
		return nil, fmt.Errorf("the curve is of a sensor of %v, but the photons are on one of %v", o.Curve.Sensor, sensor)
	}
	if o.Regions != nil && o.Regions.Shape != sensor {
		return nil, fmt.Errorf("the regions are of a sensor of %v, but the photons are on one of %v", o.Regions.Shape, sensor)
	}
	if err := o.Mask.CheckFor(frame.Info{Name: "the photons' sensor", Shape: sensor}); err != nil {
		return nil, err
	}
	in := &input{lists: lists, sensor: sensor, Options: o}
	light, err := in.survey(ctx)
	if err != nil {
		return nil, err
	}
	p := &Profile{Of: Line, Ridge: []Point{}, Dispersion: o.Dispersion, HotPixels: light.maskHotSpots()}
	if o.Of == Edge {
		p.Of = Edge
	}
	var found *track
	if o.Curve != nil {
		p.Curve = *o.Curve
	} else if found, err = find(ctx, light, p.Of); err != nil {
		return nil, err
	} else {
		p.Curve, p.Ridge = found.curve(), found.ridge
	}
	if p.Of == Edge {
		err = p.projectEdge(ctx, in, found)
	} else {
		err = p.projectLine(ctx, in, light, found)
	}
	if err != nil {
		return nil, err
	}
	if share := float64(p.Overlapped) / float64(p.Photons); share > 0.85 {
		allowed := ""
		if p.Spread != nil && p.FWHMFrom != FromShape {
			allowed = ", which the FWHM allows for but the bins do not"
		}
		p.Warnings = append(p.Warnings, fmt.Errorf("%.0f%% of the photons overlapped others, and such crowds can be placed too close together or too far apart%s; take the run with less light in each frame", 100*share, allowed))
	}
	return p, nil
}

// find follows the likeliest stretches of the feature until one proves to be it.
func find(ctx context.Context, light *light, of Feature) (*track, error) {
	for _, s := range search(light, of) {
		if ctx.Err() != nil {
			return nil, fmt.Errorf("stopped looking for the %s: %w", of, context.Cause(ctx))
		}
		t := follow(light, of, s)
		switch {
		case t == nil:
		case of == Edge && t.provesEdge():
			return t, nil
		case of == Line && t.provesLine():
			return t.strongestNarrow(), nil
		}
	}
	return nil, notFound(of, light.photons)
}

func notFound(of Feature, photons int64) error {
	what := "no line that stands out from the light on both its sides and is much longer than wide"
	if of == Edge {
		what = "no edge between a bright and a dark side that are both much wider than its blur"
	}
	return fmt.Errorf("%w: the light of %s shows %s", ErrNotFound, words.CountOf(photons, "photon"), what)
}
