package job

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/synth"
)

// Synth writes a synthetic run.
type Synth struct {
	Output     string  `json:"output" short:"o" required:"" placeholder:"DIR" help:"The folder to write into."`
	Force      bool    `json:"force" help:"Replace outputs that exist."`
	Frames     int     `json:"frames" default:"1000" help:"Frames with photons."`
	Darks      int     `json:"darks" default:"1000" help:"Dark frames."`
	Photons    *int    `json:"photons" placeholder:"N" help:"Photons in each frame (default: 2480 for each 400x400 pixels, 1 in a spot, 1 for each 32 rows of a line, and 4 for each pixel of a scan, up to 4096)."`
	Shape      Shape   `json:"shape" default:"400x400" placeholder:"ROWSxCOLS" help:"The frames' shape (default: 400x400)."`
	Seed       uint64  `json:"seed" default:"1" help:"The same seed gives the same run."`
	Energy     float64 `json:"energy" default:"1180" placeholder:"ADU" help:"What one photon gives (default: 1180, for 8.05 keV)."`
	Cloud      float64 `json:"cloud" default:"0.27" placeholder:"PIXELS" help:"The σ of a photon's charge cloud (default: 0.27)."`
	GainSpread float64 `json:"gain_spread" placeholder:"SHARE" help:"The σ of the gain across the pixels, such as 0.05."`
	Exposure   uint64  `json:"exposure" placeholder:"N" help:"Another run of the sensor that the seed chooses: the same pedestal and gains, other photons and noise."`

	Pattern     synth.Pattern `json:"pattern" group:"The light" default:"flat" enum:"flat,chart,spot,line,edge" help:"What the sensor sees: flat light, a chart with features finer than a pixel, a focused spot, a narrow line along a column, or an edge there."`
	FocusX      float64       `json:"focus_x" group:"The light" placeholder:"PIXELS" help:"How far the spot, line or edge lies from the centre of the middle pixel, in x."`
	FocusY      float64       `json:"focus_y" group:"The light" placeholder:"PIXELS" help:"The same in y."`
	FocusWidth  *float64      `json:"focus_width" group:"The light" placeholder:"PIXELS" help:"The σ of the spot or line (default: 0.3)."`
	Background  float64       `json:"background" group:"The light" placeholder:"SHARE" help:"The share of the photons that land evenly, beside the spot or line."`
	Tilt        float64       `json:"tilt" group:"The light" placeholder:"DEGREES" help:"The angle of the line or edge to the columns."`
	Curvature   float64       `json:"curvature" group:"The light" placeholder:"PER_PIXEL" help:"The curvature of the line or edge, such as 0.002."`
	Losses      []string      `json:"losses" group:"The light" placeholder:"PIXELS:SHARE:WIDTH" help:"Copies of the line, each so far from it, with that share of its photons and a further σ, such as 3:0.5:0.1,12:2:1.5."`
	Lines       []string      `json:"lines" group:"The light" placeholder:"ADU:SHARE" help:"Several energies, such as 1180:0.88,1305:0.12."`
	Absorption  float64       `json:"absorption" group:"The light" placeholder:"LENGTH" help:"Make the cloud depend on the depth of absorption. This is the absorption length, in thicknesses of the sensor, such as 0.22."`
	DarkPhotons int           `json:"dark_photons" group:"The light" placeholder:"N" help:"Photons in each dark frame."`
	Shutter     int           `json:"shutter" group:"The light" placeholder:"FRAME" help:"The first frame with photons, counted from 0."`

	Pump   float64 `json:"pump" group:"Experiments" placeholder:"SHARE" help:"Raise the flux in the middle half of the columns and rows by this share, in the frames with odd numbers."`
	Scan   string  `json:"scan" group:"Experiments" placeholder:"START:STOP:STEP" help:"A threshold scan in ADU, whose frames count the photons above each threshold."`
	Raster Shape   `json:"raster" group:"Experiments" placeholder:"ROWSxCOLS" help:"Move a sample of two elements through so many points, and write their table as raster.csv."`

	Drift        float64  `json:"drift" group:"The pedestal" placeholder:"ADU" help:"How far the pedestal drifts in each frame."`
	DriftSpread  float64  `json:"drift_spread" group:"The pedestal" placeholder:"SHARE" help:"The σ of the drift across the pixels, such as 0.3."`
	Offset       float64  `json:"offset" group:"The pedestal" placeholder:"ADU" help:"How far the data's pedestal lies above that of the darks."`
	OffsetSpread float64  `json:"offset_spread" group:"The pedestal" placeholder:"ADU" help:"The σ of that offset across the pixels."`
	Steps        []string `json:"steps" group:"The pedestal" placeholder:"FRAME:ADU" help:"Steps of the pedestal, such as 500:40,800:-100."`
	Wander       float64  `json:"wander" group:"The pedestal" placeholder:"ADU" help:"The σ of a common mode, in the darks too."`
	CommonMode   string   `json:"common_mode" group:"The pedestal" placeholder:"GROUP" help:"The pixels that wander together: each row, column, frame or ROWSxCOLS block (default: frame)."`

	HotPixels   int      `json:"hot_pixels" group:"Bad pixels" placeholder:"N" help:"Pixels that fire without a photon."`
	HotShare    *float64 `json:"hot_share" group:"Bad pixels" placeholder:"SHARE" help:"The share of the frames in which each fires (default: 0.2)."`
	HotSignal   *float64 `json:"hot_signal" group:"Bad pixels" placeholder:"ADU" help:"What each gives when it fires (default: 600)."`
	HotFrom     *int     `json:"hot_from" group:"Bad pixels" placeholder:"FRAME" help:"The data frame from which they fire (default: all frames, and the darks too)."`
	NoisyPixels int      `json:"noisy_pixels" group:"Bad pixels" placeholder:"N" help:"Pixels with more noise, in the darks too."`
	NoisyFactor *float64 `json:"noisy_factor" group:"Bad pixels" placeholder:"TIMES" help:"Their noise over that of the others (default: 5)."`
	ADCBits     *int     `json:"adc_bits" name:"adc-bits" group:"Bad pixels" placeholder:"N" help:"Values saturate at a full ADC, which is 16383 for 14 bits (default: 16)."`
}

// Check implements Job.
func (s *Synth) Check() error {
	if min(s.Frames, s.Darks, valueOf(s.Photons)) < 0 {
		return Usagef("%w, %w and %w cannot be negative", named("frames"), named("darks"), named("photons"))
	}
	_, err := s.model()
	return cmp.Or(err, s.checkZeros(), s.checkPartners())
}

// valueOf returns the zero value for an option that was not given.
func valueOf[T any](option *T) T { return *cmp.Or(option, new(T)) }

// checkZeros refuses what the library would take for a default.
func (s *Synth) checkZeros() error {
	zero := func(option *float64) bool { return option != nil && *option == 0 }
	for _, o := range []struct {
		name string
		zero bool
	}{
		{"focus-width", zero(s.FocusWidth)}, {"hot-share", zero(s.HotShare)}, {"hot-signal", zero(s.HotSignal)},
		{"noisy-factor", zero(s.NoisyFactor)}, {"adc-bits", s.ADCBits != nil && *s.ADCBits == 0},
	} {
		if o.zero {
			return Usagef("%w cannot be 0", named(o.name))
		}
	}
	return nil
}

// checkPartners refuses an option that would have no effect.
func (s *Synth) checkPartners() error {
	switch {
	case s.CommonMode != "" && s.Wander == 0:
		return Usagef("%w needs its σ in %w", named("common-mode"), named("wander"))
	case s.DriftSpread != 0 && s.Drift == 0:
		return Usagef("%w is a share of %w, which is 0", named("drift-spread"), named("drift"))
	case s.HotPixels == 0 && (s.HotShare != nil || s.HotSignal != nil || s.HotFrom != nil):
		return Usagef("%w, %w and %w need %w", named("hot-share"), named("hot-signal"), named("hot-from"), named("hot-pixels"))
	case s.NoisyPixels == 0 && s.NoisyFactor != nil:
		return Usagef("%w needs %w", named("noisy-factor"), named("noisy-pixels"))
	case s.Pattern != synth.NarrowLine && s.Pattern != synth.Edge && (s.Tilt != 0 || s.Curvature != 0):
		return Usagef("%w and %w need %w or edge", named("tilt"), named("curvature"), option.With("pattern", synth.NarrowLine))
	case s.Pattern != synth.NarrowLine && len(s.Losses) > 0:
		return Usagef("%w needs %w", named("losses"), option.With("pattern", synth.NarrowLine))
	case !s.Pattern.Focused() && (s.Pattern != synth.Edge && (s.FocusX != 0 || s.FocusY != 0) || s.FocusWidth != nil || s.Background != 0):
		return Usagef("%w, %w, %w and %w need %w or line", named("focus-x"), named("focus-y"), named("focus-width"), named("background"), option.With("pattern", synth.Spot))
	case (len(s.Lines) > 0 || s.Raster != Shape{}) && s.Energy != synth.Standard().Energy:
		return Usagef("give either %w or %w", named("energy"), named("lines"))
	}
	return nil
}

func (s *Synth) model() (synth.Run, error) {
	run := synth.Standard().Resized(frame.Shape(s.Shape))
	run.Seed, run.Exposure, run.GainSpread = s.Seed, s.Exposure, s.GainSpread
	run.Energy, run.Cloud, run.Absorption = s.Energy, s.Cloud, s.Absorption
	run.Pattern, run.DarkPhotons, run.Shutter = s.Pattern, s.DarkPhotons, s.Shutter
	run.Focus = synth.Focus{X: s.FocusX, Y: s.FocusY, Width: valueOf(s.FocusWidth), Background: s.Background, Tilt: s.Tilt, Curvature: s.Curvature}
	run.Drift, run.DriftSpread, run.Offset, run.OffsetSpread = s.Drift, s.DriftSpread, s.Offset, s.OffsetSpread
	run.Wander, run.CommonMode, run.ADCBits = s.Wander, s.CommonMode, valueOf(s.ADCBits)
	run.Hot = synth.Hot{Pixels: s.HotPixels, Share: valueOf(s.HotShare), Signal: valueOf(s.HotSignal), Late: s.HotFrom != nil, From: valueOf(s.HotFrom)}
	run.Noisy = synth.Noisy{Pixels: s.NoisyPixels, Factor: valueOf(s.NoisyFactor)}
	// A whole frame's photons would pile up in a focus.
	switch {
	case s.Photons != nil:
		run.Photons = *s.Photons
	case s.Pattern == synth.Spot:
		run.Photons = 1
	case s.Pattern == synth.NarrowLine:
		run.Photons = max(run.Shape.Rows/32, 1)
	case s.Scan != "":
		run.Photons = min(4*run.Shape.Pixels(), 4096)
	}
	if len(s.Lines) > len(run.Lines) || len(s.Steps) > len(run.Steps) {
		return run, Usagef("a run takes at most %d %w and %d %w", len(run.Lines), named("lines"), len(run.Steps), named("steps"))
	}
	for i, text := range s.Lines {
		n, ok := colonNumbers(text, 2)
		if !ok || n[0] <= 0 || n[1] <= 0 {
			return run, Usagef("%w takes ADU:SHARE with both above 0, such as 1180:0.88, not %q", named("lines"), text)
		}
		run.Lines[i] = synth.Line{Energy: n[0], Share: n[1]}
	}
	for i, text := range s.Steps {
		n, ok := colonNumbers(text, 2)
		if !ok || n[0] != float64(int32(n[0])) {
			return run, Usagef("%w takes FRAME:ADU, such as 500:40, not %q", named("steps"), text)
		}
		run.Steps[i] = synth.Step{Position: int(n[0]), Height: n[1]}
	}
	err := s.addExperiment(&run)
	return run, err
}

func (s *Synth) addExperiment(run *synth.Run) error {
	if len(s.Losses) > len(run.Focus.Losses) {
		return Usagef("a line takes at most %d %w", len(run.Focus.Losses), named("losses"))
	}
	for i, text := range s.Losses {
		n, ok := colonNumbers(text, 3)
		if !ok {
			return Usagef("%w takes PIXELS:SHARE:WIDTH, such as 12:2:1.5, not %q", named("losses"), text)
		}
		run.Focus.Losses[i] = synth.Loss{Offset: n[0], Share: n[1], Width: n[2]}
	}
	run.Pump = s.Pump
	if s.Scan != "" {
		n, ok := colonNumbers(s.Scan, 3)
		if ok && !slices.ContainsFunc(n, func(value float64) bool { return value != float64(int32(value)) }) {
			run.Scan = synth.Scan{Start: int(n[0]), Stop: int(n[1]), Step: int(n[2])}
		}
		if run.Scan.Steps() == 0 {
			return Usagef("%w takes whole numbers as START:STOP:STEP, such as 700:1500:20, not %q", named("scan"), s.Scan)
		}
		run.Scan.Frames = max(1, s.Frames/run.Scan.Steps())
	}
	if points := frame.Shape(s.Raster); points != (frame.Shape{}) {
		if s.Scan != "" {
			return Usagef("give either %w or %w", named("scan"), named("raster"))
		}
		if run.Raster = (synth.Raster{Points: points, Frames: max(1, s.Frames/points.Pixels())}); len(s.Lines) == 0 {
			run.Lines = synth.Lines{{Energy: 940, Share: 1}, {Energy: 1180, Share: 1}} // iron and copper
		}
	}
	return nil
}

// dataFrames gives all steps or points the same number of frames.
func (s *Synth) dataFrames(run synth.Run) int {
	return cmp.Or(run.Scan.Steps()*run.Scan.Frames, run.Raster.Points.Pixels()*run.Raster.Frames, s.Frames)
}

// colonNumbers reads so many, with colons between them.
func colonNumbers(text string, count int) (all []float64, ok bool) {
	for part := range strings.SplitSeq(text, ":") {
		value, err := strconv.ParseFloat(strings.TrimSpace(part), 64)
		if err != nil {
			return nil, false
		}
		all = append(all, value)
	}
	return all, len(all) == count
}

// Run implements Job.
func (s *Synth) Run(ctx context.Context, env Env, _ Inputs, _ Outputs) (Report, error) {
	run, err := s.model()
	if err != nil {
		return nil, err
	}
	name, energy := "energy", run.Energy
	if len(s.Lines) > 0 {
		name, energy = "lines", run.Lines[0].Energy
	}
	if energy > 0 && energy < 5*run.Noise {
		env.Warn(fmt.Errorf("%w is in ADU, and photons of %v drown in a noise of %v; 8.05 keV gives 1180", named(name), energy, run.Noise))
	}
	frames := s.dataFrames(run)
	files, err := run.Write(ctx, s.Output, synth.WriteOptions{Darks: s.Darks, Frames: frames, Force: s.Force, Progress: env.Progress("making", s.Darks+frames)})
	if err != nil {
		return nil, err
	}
	return synthReport{s.Output, files, run.Shape, frames, s.Darks, run.TotalPhotons(frames), s.Seed}, nil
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
	if r.BadPixels != "" {
		fmt.Fprintf(w, "  %s  the hot and noisy pixels\n", r.BadPixels)
	}
	if r.Raster != "" {
		fmt.Fprintf(w, "  %s  the point of each frame\n", r.Raster)
	}
}
