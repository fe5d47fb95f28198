package job

import (
	"cmp"
	"fmt"
	"io"
	"math"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/paths"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/assembly"
	"github.com/sluice-xray/sluice/internal/job/shard"
	"github.com/sluice-xray/sluice/pedestal"
)

// FindReport says what was found.
type FindReport struct {
	Summary *cluster.Summary `json:"-"`
	Learnt  *eta.Tables      `json:"-"` // nil unless photons were placed

	Output   string `json:"output,omitempty"`
	MaskFile string `json:"mask_file,omitempty"`
	frame.Shape
	cluster.Layout
	shard.Outcome
	Settings findSettings   `json:"settings"`
	Readout  *readoutReport `json:"readout,omitempty"`
	Imaging  *imagingReport `json:"imaging,omitempty"`
	format.ImageGroups
	compute.Backend
	Timing
}

// findSettings and the outcome also go into the cluster file, so they hold
// nothing that depends on the device or the time.
type findSettings struct {
	Data          []string          `json:"data"`
	FirstPosition int               `json:"first_position"`
	Dark          paths.List        `json:"dark,omitempty"`
	Pedestal      string            `json:"pedestal,omitempty"`
	Mask          string            `json:"mask,omitempty"`
	Darks         int               `json:"darks"`
	Samples       int               `json:"samples"`
	Sigma         float64           `json:"sigma"`
	Threshold     cluster.Threshold `json:"threshold"`
	CommonMode    string            `json:"common_mode,omitempty"`
	KeepHot       bool              `json:"keep_hot,omitempty"`
	RecoverAfter  int               `json:"recover_after,omitempty"`
	Assembly      assembly.Record   `json:"assembly,omitempty"`
	HighGain      bool              `json:"high_gain,omitempty"`
	Reading       Reading           `json:"reading,omitzero"`
	Origin        shard.Origin      `json:"origin,omitzero"`
}

func (s *search) report(summary *cluster.Summary, origin shard.Origin) *FindReport {
	return &FindReport{Summary: summary, Output: s.Output, MaskFile: s.job.WriteMask, Shape: summary.Pedestal.Shape, Layout: s.layout,
		Outcome: shard.NewOutcome(summary), Backend: summary.Backend, Readout: readoutReportOf(summary.Pedestal), Settings: s.settings(summary.Pedestal, origin)}
}

func (s *search) settings(p *pedestal.Pedestal, origin shard.Origin) findSettings {
	f, o := s.job, s.options
	return findSettings{Data: f.Data, FirstPosition: s.first, Dark: f.darkFile(), Pedestal: f.Pedestal, Mask: f.Mask,
		Darks: p.Darks, Samples: p.Samples, Sigma: o.Sigma, Threshold: o.Threshold, CommonMode: f.commonMode(p), KeepHot: f.KeepHot, RecoverAfter: o.RecoverAfter,
		Assembly: s.behind.record(), HighGain: s.behind.highGain, Reading: s.readingToRecord(), Origin: origin}
}

// BadPixels returns 1 for each pixel that is hot, stuck, dead or already masked, and otherwise 0.
func (r *FindReport) BadPixels() []uint8 {
	mask := make([]uint8, r.Pixels())
	for i, bad := range r.Summary.Health.Mask(r.Shape).Bad {
		if bad || math.IsNaN(r.Summary.Pedestal.Mean[i]) {
			mask[i] = 1
		}
	}
	return mask
}

// WriteText implements Report.
func (r *FindReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Found %s of %v in %s of %v, %.1f per frame.\n",
		words.CountOf(r.Clusters, "cluster"), r.Layout, words.CountOf(r.Frames, "frame"), r.Shape, float64(r.Clusters)/float64(max(1, r.Frames)))
	r.writeRun(w, r.Backend)
	r.Readout.write(w)
	writeOutcome(w, r.Outcome, r.Shape)
	if r.Output != "" || r.Imaging == nil || !r.Imaging.hasPhotons() {
		writeClusterPileUp(w, r.PileUp)
	}
	written := []string{r.Output, r.MaskFile}
	if r.Imaging != nil {
		r.Imaging.writePlacement(w)
		writeImageGroups(w, r.ImageGroups)
		written = append(written, r.Imaging.written()...)
	}
	WriteWritten(w, written...)
	r.writeExplanation(w)
}

func writeOutcome(w io.Writer, r shard.Outcome, shape frame.Shape) {
	writeLeftOut(w, r.Losses, r.MaskedPixels, r.AbsentPixels, r.SwitchedPixels)
	writeCorrections(w, r.Corrections)
	fmt.Fprintf(w, "Health: %s.\n", cmp.Or(Counted([]Tally{
		{int64(r.Health.Hot.Count), "hot pixels"}, {int64(r.Health.Stuck.Count), "stuck pixels"}, {int64(r.Health.Dead.Count), "dead pixels"},
		{int64(r.Health.Adrift.Count), "pixels adrift"}, {int64(len(r.Health.Stalls)), "stalls of the pedestal"}, {r.RestartedPixels, "pixel restarts"},
		{int64(cmp.Or(r.Corrections, new(pedestal.Corrections)).BrightFrames), "frames with too high a flux"},
		{int64(r.Corrections.BrightPart(shape.Pixels())), "pixels with too high a flux"},
	}), "no fault seen"))
}
