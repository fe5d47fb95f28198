package job

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/synth"
)

// Synth writes a synthetic run.
type Synth struct {
	Output     string  `json:"output" short:"o" required:"" placeholder:"DIR" help:"The folder to write into."`
	Force      bool    `json:"force" help:"Replace outputs that exist."`
	Frames     int     `json:"frames" default:"1000" help:"Frames with photons."`
	Darks      int     `json:"darks" default:"1000" help:"Dark frames."`
	Photons    *int    `json:"photons" placeholder:"N" help:"Photons in each frame (default: 2480 for each 400x400 pixels)."`
	Shape      Shape   `json:"shape" default:"400x400" placeholder:"ROWSxCOLS" help:"The frames' shape (default: 400x400)."`
	Seed       uint64  `json:"seed" default:"1" help:"The same seed gives the same run."`
	Energy     float64 `json:"energy" default:"1180" placeholder:"ADU" help:"What one photon gives (default: 1180, for 8.05 keV)."`
	Cloud      float64 `json:"cloud" default:"0.27" placeholder:"PIXELS" help:"The σ of a photon's charge cloud (default: 0.27)."`
	GainSpread float64 `json:"gain_spread" placeholder:"SHARE" help:"The σ of the gain across the pixels, such as 0.05."`
	Drift      float64 `json:"drift" placeholder:"ADU" help:"How far the pedestal drifts in each frame."`
	Wander     float64 `json:"wander" placeholder:"ADU" help:"The σ of a shift that all pixels of a frame share."`

	Pattern  synth.Pattern `json:"pattern" default:"flat" enum:"flat,chart" help:"What the sensor sees: flat light, or a chart with features finer than a pixel."`
	Exposure uint64        `json:"exposure" placeholder:"N" help:"Another run of the sensor that the seed chooses: the same pedestal and gains, other photons and noise."`
}

// Check implements Job.
func (s *Synth) Check() error {
	if min(s.Frames, s.Darks, *cmp.Or(s.Photons, new(0))) < 0 {
		return Usagef("%w, %w and %w cannot be negative", named("frames"), named("darks"), named("photons"))
	}
	return nil
}

// Run implements Job.
func (s *Synth) Run(ctx context.Context, env Env, _ Inputs, _ Outputs) (Report, error) {
	run := synth.Standard().Resized(frame.Shape(s.Shape))
	run.Seed, run.Drift, run.Wander = s.Seed, s.Drift, s.Wander
	run.Energy, run.Cloud, run.GainSpread = s.Energy, s.Cloud, s.GainSpread
	run.Pattern, run.Exposure = s.Pattern, s.Exposure
	if s.Photons != nil {
		run.Photons = *s.Photons
	}
	if run.Energy > 0 && run.Energy < 5*run.Noise {
		env.Warn(fmt.Errorf("%w is in ADU, and photons of %v drown in a noise of %v; 8.05 keV gives 1180", named("energy"), run.Energy, run.Noise))
	}
	files, err := run.Write(ctx, s.Output, synth.WriteOptions{Darks: s.Darks, Frames: s.Frames, Force: s.Force, Progress: env.Progress("making", s.Darks+s.Frames)})
	return synthReport{s.Output, files, run.Shape, s.Frames, s.Darks, int64(s.Frames) * int64(run.Photons), s.Seed}, err
}

type synthReport struct {
	Output string `json:"output"`
	synth.Files
	frame.Shape
	Frames  int    `json:"frames"`
	Darks   int    `json:"darks"`
	Photons int64  `json:"photons"` // in all frames
	Seed    uint64 `json:"seed"`
}

func (r synthReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Wrote a synthetic run of %v:\n  %s  %s\n  %s  %s\n  %s  their %s\n",
		r.Shape, r.Dark, words.CountOf(r.Darks, "dark"), r.Data, words.CountOf(r.Frames, "frame"), r.Truth, words.CountOf(r.Photons, "true photon"))
}
