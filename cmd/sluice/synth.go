package main

import (
	"context"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/synth"
)

type synthCommand struct {
	Output     string     `short:"o" required:"" placeholder:"DIR" help:"The folder to write into."`
	Force      bool       `help:"Replace outputs that exist."`
	Frames     int        `default:"1000" help:"Frames with photons."`
	Darks      int        `default:"1000" help:"Dark frames."`
	Photons    *int       `placeholder:"N" help:"Photons in each frame (default: 2480 for each 400x400 pixels)."`
	Shape      shapeValue `default:"400x400" placeholder:"ROWSxCOLS" help:"The frames' shape (default: 400x400)."`
	Seed       uint64     `default:"1" help:"The same seed gives the same run."`
	Energy     float64    `default:"1180" placeholder:"ADU" help:"What one photon gives (default: 1180, for 8.05 keV)."`
	Cloud      float64    `default:"0.27" placeholder:"PIXELS" help:"The σ of a photon's charge cloud (default: 0.27)."`
	GainSpread float64    `placeholder:"SHARE" help:"The σ of the gain across the pixels, such as 0.05."`
	Drift      float64    `placeholder:"ADU" help:"How far the pedestal drifts in each frame."`
	Wander     float64    `placeholder:"ADU" help:"The σ of a shift that all pixels of a frame share."`

	Pattern  synth.Pattern `default:"flat" enum:"flat,chart" help:"What the sensor sees: flat light, or a chart with features finer than a pixel."`
	Exposure uint64        `placeholder:"N" help:"Another run of the sensor that --seed chooses: the same pedestal and gains, other photons and noise."`
}

func (s *synthCommand) Run(ctx context.Context, c *console) error {
	run := synth.Standard().Resized(frame.Shape(s.Shape))
	run.Seed, run.Drift, run.Wander = s.Seed, s.Drift, s.Wander
	run.Energy, run.Cloud, run.GainSpread = s.Energy, s.Cloud, s.GainSpread
	run.Pattern, run.Exposure = s.Pattern, s.Exposure
	if s.Photons != nil {
		run.Photons = *s.Photons
	}
	if min(s.Frames, s.Darks, run.Photons) < 0 {
		return usagef("%w, %w and %w cannot be negative", option.Named("frames"), option.Named("darks"), option.Named("photons"))
	}
	if run.Energy > 0 && run.Energy < 5*run.Noise {
		c.warn(fmt.Errorf("%w is in ADU, and photons of %v drown in a noise of %v; 8.05 keV gives 1180", option.Named("energy"), run.Energy, run.Noise))
	}
	files, err := run.Write(ctx, s.Output, synth.WriteOptions{Darks: s.Darks, Frames: s.Frames, Force: s.Force, Progress: c.progress("making", s.Darks+s.Frames)})
	if err != nil {
		return err
	}
	return c.print(synthReport{s.Output, files, run.Shape, s.Frames, s.Darks, int64(s.Frames) * int64(run.Photons), s.Seed})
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
		r.Shape, r.Dark, countOf(r.Darks, "dark"), r.Data, countOf(r.Frames, "frame"), r.Truth, countOf(r.Photons, "true photon"))
}
