package python

import (
	"errors"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/synth"
)

func init() {
	register("synth", func(c *call, args struct {
		Folder                    string
		Force                     bool
		Shape                     frame.Shape
		Frames, Darks             int
		Photons                   *int
		Seed, Exposure            uint64
		Energy, Cloud             float64
		GainSpread, Drift, Wander float64
		Pattern                   synth.Pattern
	}) (any, error) {
		run := synth.Standard().Resized(args.Shape)
		run.Seed, run.Exposure, run.Pattern = args.Seed, args.Exposure, args.Pattern
		run.Energy, run.Cloud = args.Energy, args.Cloud
		run.GainSpread, run.Drift, run.Wander = args.GainSpread, args.Drift, args.Wander
		if args.Photons != nil {
			run.Photons = *args.Photons
		}
		if min(args.Frames, args.Darks, run.Photons) < 0 {
			return nil, errors.New("frames, darks and photons cannot be negative")
		}
		return run.Write(c, args.Folder, synth.WriteOptions{Darks: args.Darks, Frames: args.Frames, Force: args.Force, Progress: c.count("making", args.Darks+args.Frames)})
	})
}
