package job

import (
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/events"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/job/shard"
	"github.com/sluice-xray/sluice/pedestal"
)

// eventsSettings also go into the file, so they hold nothing that depends on threads or time.
type eventsSettings struct {
	Data          []string          `json:"data"`
	FirstPosition int               `json:"first_position"`
	Dark          string            `json:"dark,omitempty"`
	Pedestal      string            `json:"pedestal,omitempty"`
	Subtracted    bool              `json:"subtracted,omitempty"`
	NoiseMap      string            `json:"noise_map,omitempty"`
	Mask          string            `json:"mask,omitempty"`
	Seed          string            `json:"seed"`
	Neighbour     string            `json:"neighbour"`
	Neighbours    int               `json:"neighbours"`
	Samples       int               `json:"samples,omitempty"`
	Threshold     cluster.Threshold `json:"threshold,omitempty"`
	CommonMode    string            `json:"common_mode,omitempty"`
	Origin        shard.Origin      `json:"origin,omitzero"` // only in the part of a task
}

func (e *Events) settings(r *stageRun, start *pedestal.Pedestal) eventsSettings {
	seed, neighbour := e.options().Thresholds()
	s := eventsSettings{Data: e.Data, FirstPosition: r.first, Dark: e.darkFile(), Pedestal: e.Pedestal, Subtracted: e.Subtracted,
		NoiseMap: e.NoiseMap, Mask: e.Mask, Seed: seed.String(), Neighbour: neighbour.String(), Neighbours: e.Neighbours}
	if start != nil {
		s.Samples, s.Threshold, s.CommonMode = start.Samples, e.Threshold, start.CommonMode
	}
	if r.in.Part != nil {
		s.Origin = r.in.Part.Origin
	}
	return s
}

type eventsReport struct {
	Output    string `json:"output,omitempty"`
	PixelFile string `json:"pixels_file,omitempty"`
	frame.Shape
	events.Totals
	Settings eventsSettings `json:"settings"`
	compute.Backend
	Timing
}

func (r eventsReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Found %s in %s of %v, %.1f per frame, with %s in all and %s in the largest.\n",
		words.CountOf(r.Events, "event"), words.CountOf(r.Frames, "frame"), r.Shape, float64(r.Events)/float64(max(1, r.Frames)), words.CountOf(r.EventPixels, "pixel"), words.Grouped(r.Largest))
	r.writeRun(w, r.Backend)
	writeLeftOut(w, r.Losses, r.MaskedPixels, r.AbsentPixels, r.SwitchedPixels)
	if r.Output != "" {
		fmt.Fprintf(w, "Wrote %s and %s.\n", r.Output, r.PixelFile)
	}
	r.writeExplanation(w)
}
