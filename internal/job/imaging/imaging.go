// Package imaging holds the steps and checks around package eta that the
// command and Python share.
package imaging

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/report"
)

// MaxTablesBytes is several times the size of the largest tables.
const MaxTablesBytes = 64 << 20

// ReadTables reads saved tables, and refuses those that contradict the options.
func ReadTables(path string, o eta.Options) (*eta.Tables, error) {
	if stat, err := os.Stat(path); err == nil && stat.Size() > MaxTablesBytes {
		return nil, fmt.Errorf("%s: its %d bytes are past the limit of %d for tables", path, stat.Size(), MaxTablesBytes)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	t := new(eta.Tables)
	if err := json.Unmarshal(text, t); err != nil {
		return nil, fmt.Errorf("%s is not a file from %w: %w", path, option.Named("write-tables"), err)
	}
	return t, CheckTables(path, t, o)
}

// CheckTables refuses tables that contradict the options.
func CheckTables(name string, t *eta.Tables, o eta.Options) error {
	switch d := t.Description(); {
	case cmp.Or(o.Method, d.Method) != d.Method || cmp.Or(o.Transform, d.Transform) != d.Transform:
		return fmt.Errorf("%s was learnt with %w %w; for others, learn from the flat field again",
			name, option.With("method", d.Method), option.With("transform", d.Transform))
	case d.Gain && o.Gain == nil:
		return fmt.Errorf("%s was learnt with a gain map, so it needs %w", name, option.Named("gain"))
	case !d.Gain && o.Gain != nil:
		return fmt.Errorf("%s was learnt without a gain map; to use %w, learn from the flat field again", name, option.Named("gain"))
	}
	return nil
}

// Reach returns the smallest sensor that holds the clusters of all sources.
func Reach(ctx context.Context, sources []cluster.Source) (frame.Shape, error) {
	shape := frame.Shape{Rows: 1, Cols: 1}
	for _, src := range sources {
		reach, err := cluster.Extent(ctx, src)
		if err != nil {
			return shape, err
		}
		shape = frame.Shape{Rows: max(shape.Rows, reach.Rows), Cols: max(shape.Cols, reach.Cols)}
	}
	return shape, nil
}

// LearntFrom returns the photons that taught the tables.
func LearntFrom(d eta.Description) (photons int64) {
	for _, inBin := range d.Photons {
		photons += inBin
	}
	return photons
}

// Doubts warns of tables that rest on too few photons.
func Doubts(name string, d eta.Description) []error {
	const few = 10_000 // a flat field whose own noise adds some 0.004 pixel to positions
	if least := slices.Min(d.Photons); LearntFrom(d) < few || least < few/10 {
		return []error{fmt.Errorf("%s: a table rests on only %s, so positions are rough; a flat field should have %s or more",
			name, report.CountOf(least, "photon"), report.Grouped(10*few))}
	}
	return nil
}

// ImageFlat returns the flat field's image in each energy window, none of which may be empty.
func ImageFlat(ctx context.Context, t *eta.Tables, flat cluster.Source, o eta.Options) ([]eta.Image, *eta.Totals, error) {
	imager, err := eta.NewImager(t, o)
	if err != nil {
		return nil, nil, err
	}
	if err := imager.Add(ctx, flat); err != nil {
		return nil, nil, err
	}
	images, err := imager.Images()
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", flat.Name(), err)
	}
	for i, image := range images {
		if !slices.ContainsFunc(image.Counts, func(count uint32) bool { return count > 0 }) {
			return nil, nil, fmt.Errorf("%s has no photons in the energy window %s, so it cannot correct that image; %w leaves images uncorrected",
				flat.Name(), Window(o, i), option.Named("counts"))
		}
	}
	return images, new(imager.Totals()), nil
}

// Window writes an energy window as LO:HI, without the ends that are open.
func Window(o eta.Options, i int) string {
	end := func(energy float64) string {
		if math.IsInf(energy, 0) {
			return ""
		}
		return fmt.Sprintf("%.10g", energy)
	}
	if o.Windows == nil {
		return ":"
	}
	return end(o.Windows[i].Lo) + ":" + end(o.Windows[i].Hi)
}

// Blindness warns of the bins that a flat field could not correct. at says in which window, if there are several.
func Blindness(flat, at string, c eta.Correction) []error {
	if c.BlindBins == 0 {
		return nil
	}
	return []error{fmt.Errorf("%s is dark in %s%s, so the image is NaN there; that leaves out %s",
		flat, report.CountOf(c.BlindBins, "bin"), at, report.CountOf(c.BlindPhotons, "photon"))}
}

// CheckMemory returns an error if a corrected image with these options would not
// fit in this machine's memory.
func CheckMemory(o eta.Options) error {
	// The sample's counts, the flat field's, and the corrected image.
	const bytesPerBin = 3 * 4
	what := fmt.Sprintf("an image of %v at a zoom of %d", o.Shape, o.Zoom)
	if len(o.Windows) > 1 {
		what += fmt.Sprintf(" in %d energy windows", len(o.Windows))
	}
	if err := cmp.Or(o.Check(), o.Shape.Check()); err != nil {
		return err
	}
	return hostmem.Check(what, max(1, len(o.Windows))*o.Shape.Pixels()*o.Zoom*o.Zoom*bytesPerBin)
}
