package shard

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

// Image is the kind of a set of images, which package format takes for frames.
const Image format.Kind = "image"

// ofPlacing are the settings in which images of whole runs must agree. Each may have learnt its own tables.
var ofPlacing = []string{"lone", "energy_unit", "assembly"}

func (p *part) describeImage() error {
	var d struct {
		By       string
		Settings json.RawMessage
		Summary  struct {
			Frames     int
			FlatTotals json.RawMessage `json:"flat_totals"`
			Windows    []struct {
				Energy     string
				Correction json.RawMessage
			}
		}
	}
	var s struct {
		Sensor frame.Shape
		Zoom   int
		Tables struct{ Method eta.Method }
		Origin Origin
	}
	name, _, err := sidecar.Load(p.path, string(Image), sidecar.Sample, &d)
	if err != nil {
		return err
	}
	if json.Unmarshal(d.Settings, &s) != nil || s.Sensor.Check() != nil || s.Zoom < 1 || s.Zoom > eta.MaxZoom || len(d.Summary.Windows) == 0 {
		return fmt.Errorf("%s: %w: it does not give the sensor's shape, the zoom and the energy windows", name, frame.ErrCorrupt)
	}
	var windows []string
	for _, w := range d.Summary.Windows {
		windows = append(windows, w.Energy)
	}
	values := map[bool]string{false: "counts", true: "corrected values"}[d.Summary.Windows[0].Correction != nil]
	p.kind, p.layout = Image, fmt.Sprintf("an image of %s for %v pixels at a zoom of %d, in the energy windows %q", values, s.Sensor, s.Zoom, windows)
	if s.Origin.Task != nil {
		if d.Summary.FlatTotals != nil {
			flat := FlatPath(p.path)
			if _, found, err := sidecar.Load(flat, string(Image), sidecar.Sample, new(struct{})); err != nil || !found {
				return fmt.Errorf("%s needs the flat field's counts in %s, which are missing or damaged; run the same sluice submit again to make them", p.path, flat)
			}
		}
		return p.parseSettings(d.Settings, d.Summary.Frames)
	}
	_ = json.Unmarshal(d.Settings, &p.settings) // as s was
	maps.DeleteFunc(p.settings, func(key string, _ any) bool { return !slices.Contains(ofPlacing, key) })
	if method := s.Tables.Method; method != "" && method != eta.Resolve {
		p.settings["method"] = string(method)
	}
	if p.data, p.origin = []string{p.path}, (Origin{Inputs: s.Origin.Inputs, Job: s.Origin.Job}); len(p.origin.Inputs) == 0 {
		p.origin.Inputs = []InputRange{{byName + p.path, 0, d.Summary.Frames}}
	}
	return nil
}

// describePhotons accepts only what a batch job wrote, since other lists merge without fingerprints.
func (p *part) describePhotons() error {
	r, err := format.OpenPhotons(p.path, format.PhotonOptions{})
	if err != nil {
		return err
	}
	defer r.Close()
	info := r.Info()
	settings, _ := info.Settings.(json.RawMessage)
	if p.layout = fmt.Sprintf("photons on %v pixels", info.Shape); p.parseSettings(settings, info.Frames) != nil || p.origin.Job == "" {
		return fmt.Errorf("%s holds photons, which merge only with other lists of photons", p.path)
	}
	return nil
}

// IsPart reports whether a task wrote a file.
func IsPart(path string) bool {
	p, err := describe(path)
	return err == nil && p.origin.Task != nil
}
