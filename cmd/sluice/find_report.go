package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/batch/shard"
)

type findReport struct {
	Output   string `json:"output,omitempty"`
	MaskFile string `json:"mask_file,omitempty"`
	frame.Shape
	cluster.Layout
	findOutcome
	Settings findSettings   `json:"settings"`
	Imaging  *imagingReport `json:"imaging,omitempty"`
	compute.Backend
	timingReport
	Warnings []error `json:"-"`
}

// findSettings and findOutcome also go into the cluster file, so they hold
// nothing that depends on the device or the time.
type findSettings struct {
	Data          []string          `json:"data"`
	FirstPosition int               `json:"first_position"`
	Dark          string            `json:"dark,omitempty"`
	Pedestal      string            `json:"pedestal,omitempty"`
	Mask          string            `json:"mask,omitempty"`
	Darks         int               `json:"darks"`
	Samples       int               `json:"samples"`
	Sigma         float64           `json:"sigma"`
	Threshold     cluster.Threshold `json:"threshold"`
	CommonMode    string            `json:"common_mode,omitempty"`
	RecoverAfter  int               `json:"recover_after,omitempty"`
	Origin        shard.Origin      `json:"origin,omitzero"`
}

type findOutcome = shard.Outcome

func newFindReport(path string, layout cluster.Layout, o cluster.Options, s *cluster.Summary) findReport {
	p := s.Pedestal
	return findReport{Output: path, Shape: p.Shape, Layout: layout, findOutcome: shard.NewOutcome(s), Backend: s.Backend, Warnings: s.Warnings,
		Settings: findSettings{Darks: p.Darks, Samples: p.Samples, Sigma: o.Sigma, Threshold: o.Threshold, CommonMode: p.CommonMode, RecoverAfter: o.RecoverAfter}}
}

func (r findReport) description() format.Description {
	return format.Description{Shape: r.Shape, Settings: r.Settings, Summary: r.findOutcome}
}

func (r findReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Found %s of %v in %s of %v, %.1f per frame.\n",
		countOf(r.Clusters, "cluster"), r.Layout, countOf(r.Frames, "frame"), r.Shape, float64(r.Clusters)/float64(max(1, r.Frames)))
	r.writeRun(w, r.Backend)
	writeOutcome(w, r.findOutcome)
	written := []string{r.Output, r.MaskFile}
	if r.Imaging != nil {
		r.Imaging.writePlacement(w)
		written = append(written, r.Imaging.written()...)
	}
	writeWritten(w, written...)
	r.writeExplanation(w)
}

func writeOutcome(w io.Writer, r findOutcome) {
	fmt.Fprintf(w, "Left out: %s.\n", cmp.Or(counted([]tally{
		{int64(r.MissingFrames), "missing frames"}, {int64(r.SkippedFrames), "frames stored only in part"}, {r.LostPackets, "lost packets"},
		{int64(r.MaskedPixels), "masked pixels"}, {r.AbsentPixels, "absent pixel values"}, {r.SwitchedPixels, "pixel values out of the first gain stage"},
	}), "nothing"))
	fmt.Fprintf(w, "Health: %s.\n", cmp.Or(counted([]tally{
		{int64(r.Health.Hot.Count), "hot pixels"}, {int64(r.Health.Stuck.Count), "stuck pixels"}, {int64(r.Health.Dead.Count), "dead pixels"},
		{int64(r.Health.Adrift.Count), "pixels adrift"}, {int64(len(r.Health.Stalls)), "stalls of the pedestal"}, {r.RestartedPixels, "pixel restarts"},
	}), "no fault seen"))
}

type tally struct {
	count int64
	what  string
}

// counted lists the tallies that are not zero.
func counted(tallies []tally) string {
	var parts []string
	for _, t := range tallies {
		if t.count > 0 {
			parts = append(parts, t.what+" "+grouped(t.count))
		}
	}
	return strings.Join(parts, "; ")
}
