package shard

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/paths"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/internal/format/sumfile"
	"github.com/sluice-xray/sluice/pedestal"
)

// In a file without an Origin, byName and the run's paths stand in for the fingerprint of an input.
const byName, betweenPaths = "name:", "\n"

// part is what a file says of itself.
type part struct {
	path     string
	kind     format.Kind
	layout   string // all of its form that must agree
	settings map[string]any
	// ownSettings may differ too, besides those of all kinds.
	ownSettings []string
	data        []string
	origin      Origin

	clusters    format.ClusterInfo
	outcome     Outcome
	histogram   hist.Description
	corrections *pedestal.Corrections // of a histogram or a sum
	frames      frame.Info
	events      EventOutcome
}

func describe(path string) (p part, err error) {
	if _, err := os.Stat(path); err != nil {
		return p, err
	}
	p.path = path
	switch p.kind, err = format.KindOf(path); {
	case p.kind == format.Frames && kindInJSON(path) == Image:
		err = p.describeImage() // also of a PNG, which a job may have written
	case err != nil:
	case p.kind == format.Clusters:
		err = p.describeClusters()
	case p.kind == format.Photons:
		err = p.describePhotons()
	case p.kind == format.Histogram:
		err = p.describeHistogram()
	case p.kind == format.Frames && kindInJSON(path) == Series:
		err = p.describeSeries()
	case p.kind == format.Frames && sumfile.Is(path):
		err = p.describeSums()
	case p.kind == format.Frames:
		err = p.describeFrames()
	default:
		err = p.describeEvents()
	}
	return p, err
}

// kindInJSON leaves any fault to whoever reads all of that.
func kindInJSON(path string) format.Kind {
	name, text, _ := sidecar.Read(path)
	header, _ := sidecar.ParseHeader(name, text)
	return format.Kind(header.Kind)
}

func (p *part) errKind() error {
	return fmt.Errorf("%s holds neither clusters, photons, a histogram, sums, a series nor an image with its JSON, and is no part of a job, so it does not merge", p.path)
}

func (p *part) describeClusters() error {
	r, err := format.OpenClusters(p.path, format.ClusterOptions{})
	if err != nil {
		return err
	}
	defer r.Close()
	p.clusters = r.Info()
	p.layout = fmt.Sprintf("clusters of %v from frames of %v", p.clusters.Layout, p.clusters.Shape)
	settings, _ := p.clusters.Settings.(json.RawMessage)
	summary, _ := p.clusters.Summary.(json.RawMessage)
	if json.Unmarshal(summary, &p.outcome) != nil || p.outcome.Frames != p.clusters.Frames || p.outcome.Clusters != p.clusters.Clusters {
		return fmt.Errorf("%s is not as sluice find wrote it, or was copied without its JSON, so its settings and totals are unknown", p.path)
	}
	return p.parseSettings(settings, p.clusters.Frames)
}

func (p *part) describeHistogram() (err error) {
	// All its counts are checked only when they are merged, since a job's state is asked for often.
	name, found, err := sidecar.Load(p.path, string(format.Histogram), sidecar.Sample, &p.histogram)
	if !found {
		return cmp.Or(err, p.errKind())
	}
	if err := p.histogram.CheckLayout(); err != nil {
		return fmt.Errorf("%s: %w: %w", name, frame.ErrCorrupt, err)
	}
	d := p.histogram
	p.layout = fmt.Sprintf("a histogram (%s) of %v pixels with %s over %v:%v", d.Quantity, d.Shape, words.Count(d.Bins, "bin"), d.Lo, d.Hi)
	if d.GainApplied {
		p.layout += " " + d.Unit
	}
	if d.Regions != nil {
		p.layout += fmt.Sprintf(", in the regions %.200s", fmt.Sprint(d.Regions))
	}
	counts, err := p.openCounts()
	if err != nil {
		return err
	}
	defer counts.Close()
	fields, err := readSidecar(p.path)
	if err != nil {
		return err
	}
	if text := fields["corrections"]; text != nil && json.Unmarshal(text, &p.corrections) != nil {
		return fmt.Errorf("%s: %w: its corrections cannot be read", sidecar.Path(p.path), frame.ErrCorrupt)
	}
	return p.parseSettings(fields["settings"], int(d.Frames))
}

// openCounts opens a histogram as a stack, of which each frame is a row of pixels in a group.
func (p *part) openCounts() (frame.Source, error) {
	counts, err := npy.Open(p.path)
	if err != nil {
		return nil, err
	}
	if info, d := counts.Info(), p.histogram; info.Frames != d.Rows*groupsOf(d) || info.Shape != (frame.Shape{Rows: d.Cols, Cols: d.Bins}) || info.Type != d.CountType() {
		_ = counts.Close()
		return nil, fmt.Errorf("%s: %w: it is not the histogram that its JSON describes", p.path, frame.ErrCorrupt)
	}
	return counts, nil
}

func readSidecar(path string) (fields map[string]json.RawMessage, err error) {
	_, text, err := sidecar.Read(path)
	if err != nil {
		return nil, err
	}
	return fields, json.Unmarshal(text, &fields)
}

func (p *part) parseSettings(text []byte, frames int) error {
	var s struct {
		Data           []string
		First          int `json:"first_position"`
		Dark           paths.List
		Pedestal, Mask string
		Origin         *Origin
	}
	if errors.Join(json.Unmarshal(text, &s), json.Unmarshal(text, &p.settings)) != nil || len(s.Data) == 0 {
		return fmt.Errorf("%s does not say what it was made from, so it cannot be checked against other parts", p.path)
	}
	p.data = s.Data
	if s.Origin != nil {
		p.origin = *s.Origin
		return nil
	}
	if p.kind == format.Clusters || p.histogram.Quantity == hist.Subtracted && s.Dark == nil && s.Pedestal == "" {
		return fmt.Errorf("%s does not say which darks it was made with, so it cannot be checked against other parts; make it with the sluice command or sluice.dask", p.path)
	}
	name := func(paths ...string) string {
		var clean []string
		for _, path := range paths {
			if path != "" {
				clean = append(clean, filepath.Clean(path))
			}
		}
		return strings.Join(clean, betweenPaths)
	}
	p.origin = Origin{Inputs: []InputRange{{byName + name(s.Data...), s.First, s.First + frames}}, Start: Start{Darks: name(append(s.Dark, s.Pedestal)...), Mask: name(s.Mask)}}
	return nil
}

func (p *part) knownByName() bool {
	return len(p.origin.Inputs) > 0 && strings.HasPrefix(p.origin.Inputs[0].Input, byName)
}

// tracks reports whether a pedestal ran through the part's frames.
func (p *part) tracks() bool {
	gate, _ := p.settings["gate"].(float64)
	return p.kind == format.Clusters || gate != 0 || p.corrections != nil || p.kind == format.Records && p.settings["subtracted"] == nil
}

func replaceJSON(path string, value any) error {
	file, err := output.Policy{Force: true}.Create(path)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := file.WriteJSON(value); err != nil {
		return err
	}
	return output.Commit(file)
}
