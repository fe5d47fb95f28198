package main

import (
	"cmp"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/format/output"
)

const defaultZoom = 4

// imagingFlags say how clusters become photons and images, in image and in
// find. Embed them with `embed:"" group:"Placing photons"`.
type imagingFlags struct {
	Flat        string        `placeholder:"FILE" help:"The clusters of a flat field, which teach the tables and correct the image. find also takes its frames."`
	Tables      string        `placeholder:"FILE" help:"Saved tables, in place of learning them. Without --flat the image is not corrected."`
	Energy      []energyValue `sep:"none" placeholder:"LO:HI" help:"Only photons of this energy, in ADU, or in keV with --gain. Repeat it for an image of each window."`
	Zoom        *int          `placeholder:"N" help:"Bins of the image along a pixel's side (default: 4)."`
	Gain        string        `placeholder:"FILE" help:"A gain map, in ADU per keV."`
	Photons     string        `placeholder:"OUT.npy" help:"Write each photon's frame, x, y and energy."`
	WriteTables string        `placeholder:"OUT.json" help:"Save the tables for --tables."`
	Counts      bool          `help:"Write plain counts, without dividing by the flat field."`
	Method      eta.Method    `placeholder:"NAME" help:"matched (the default and most accurate), eta2, full-eta2, eta3 or cross-eta3."`
	Transform   eta.Transform `placeholder:"NAME" help:"rosenblatt (the default) or conditional."`
	EnergyCuts  []float64     `placeholder:"E" help:"The energies between one table and the next (default: from the flat field's spectrum)."`
	Dither      eta.Dither    `placeholder:"KIND" help:"For integer clusters: rounded (the default), truncated (aare before 2026.3.17) or none."`
	Seed        uint64        `placeholder:"N" help:"The dither's seed."`
}

// options checks the flags. image is the image's path, if one is asked for.
func (f imagingFlags) options(image string, c compute.Options) (eta.Options, error) {
	o := eta.Options{Method: f.Method, Transform: f.Transform, EnergyCuts: f.EnergyCuts, Dither: f.Dither, Seed: f.Seed, Compute: c}
	for _, window := range f.Energy {
		o.Windows = append(o.Windows, *window.within)
	}
	if image != "" {
		o.Zoom = *cmp.Or(f.Zoom, new(defaultZoom))
	}
	switch err := o.Check(); {
	case f.Zoom != nil && *f.Zoom < 1:
		return o, usagef("the zoom must be from 1 to %d, not %d", eta.MaxZoom, *f.Zoom)
	case err != nil:
		return o, usageError{err}
	case f.wanted(image) && f.Flat == "" && f.Tables == "":
		return o, usagef("give %w with a flat field, or %w with saved tables", option.Named("flat"), option.Named("tables"))
	case f.Tables != "" && f.EnergyCuts != nil:
		return o, usagef("%w is for learning tables, so it does not go with %w", option.Named("energy-cuts"), option.Named("tables"))
	}
	return o, nil
}

// wanted reports whether any output needs tables.
func (f imagingFlags) wanted(image string) bool { return cmp.Or(image, f.Photons, f.WriteTables) != "" }

func (f imagingFlags) given() bool {
	return cmp.Or(f.Flat, f.Tables, f.Gain, string(f.Method), string(f.Transform), string(f.Dither)) != "" ||
		f.Energy != nil || f.Zoom != nil || f.EnergyCuts != nil || f.Counts || f.Seed != 0
}

func (f imagingFlags) outputs(image string) []string {
	return append(withSidecars(image, f.Photons), f.WriteTables)
}

func withSidecars(paths ...string) (all []string) {
	for _, path := range paths {
		if path != "" {
			all = append(all, path, output.Sidecar(path))
		}
	}
	return all
}
