package shard

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/seriescsv"
	"github.com/sluice-xray/sluice/internal/format/sumfile"
	"github.com/sluice-xray/sluice/pedestal"
)

// The kinds of the outputs of sum, which package format takes for frames.
const (
	Sums   format.Kind = sumfile.Kind
	Series format.Kind = seriescsv.Kind
)

func (p *part) describeSums() error {
	d, err := sumfile.Describe(p.path)
	if err != nil {
		return err
	}
	for name, stored := range d.Arrays {
		if _, err := os.Stat(sumfile.PathOf(p.path, name)); err != nil && stored.Ending != "" {
			return fmt.Errorf("%s lacks its array %q: %w", p.path, name, err)
		}
	}
	p.kind, p.layout = Sums, fmt.Sprintf("sums (%s) of %v pixels", d.Quantity, d.Shape)
	return p.parseSum(d.Settings, d.Summary)
}

func (p *part) describeSeries() error {
	d, err := seriescsv.Describe(p.path)
	if err != nil {
		return err
	}
	p.kind, p.layout = Series, fmt.Sprintf("a series (%s) of the regions %.200s", d.Quantity, fmt.Sprint(d.Regions))
	return p.parseSum(d.Settings, d.Summary)
}

func (p *part) parseSum(settings, summary json.RawMessage) error {
	var s struct {
		Frames      int `json:"frames_read"`
		Corrections *pedestal.Corrections
	}
	if summary != nil && json.Unmarshal(summary, &s) != nil {
		return fmt.Errorf("%s: %w: its summary cannot be read", p.path, frame.ErrCorrupt)
	}
	// The groups are compared as they are matched, and gains and regions by their fingerprints.
	p.corrections, p.ownSettings = s.Corrections, []string{"by", "gain", "regions"}
	return p.parseSettings(settings, s.Frames)
}
