// Package demo goes from nothing to a picture: it exposes a synthetic sensor to
// a test chart, finds the photons, places them within their pixels, and reports.
//
// It does so through Sluice's own commands, so that a user can repeat each step.
package demo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/report"
	"github.com/sluice-xray/sluice/synth"
)

// A sensor of one chart's size gets the most photons per pixel from the least disk.
const (
	frames, flatFrames = 36_000, 6_000
	zoom               = 6
	lonePhotons        = "950:1400" // ADU
)

// Result says what the demo made.
type Result struct {
	synth.Files
	frame.Shape
	cluster.Totals
	compute.Backend
	Seconds         float64 `json:"seconds"` // of the search for the chart's photons
	FramesPerSecond float64 `json:"frames_per_second"`

	Photons int64   `json:"photons"`
	Placed  int64   `json:"placed"`
	Peak    float64 `json:"peak_adu"`

	Output   string     `json:"clusters_file"`
	Image    string     `json:"image_file"`
	Spectrum string     `json:"spectrum_file"` // a PNG of the spectrum and the hit map
	Picture  string     `json:"picture_file"`  // a PNG of the chart at both resolutions
	Report   string     `json:"report_file"`
	Commands [][]string `json:"commands"` // the arguments of each step
}

// Sluice runs a command, and decodes the JSON that it prints into result.
type Sluice func(args []string, result any) error

// Run writes the demo's files into dir.
func Run(ctx context.Context, dir string, force bool, sluice Sluice) (Result, error) {
	in := func(name string) string {
		path := filepath.Join(dir, name)
		if strings.HasPrefix(path, "-") { // a command would take it for a flag
			return "./" + path
		}
		return path
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return Result{}, err
	}
	flat, trace, policy := in("flat.clust"), in("trace.json"), output.Policy{Force: force}
	r := Result{Output: in("photons.clust"), Image: in("image.npy"), Spectrum: in("spectrum.png"), Picture: in("demo.png"), Report: in("report.html")}
	if err := cmp.Or(policy.Check(r.Output), policy.Check(flat), policy.Check(trace), policy.Check(r.Image)); err != nil {
		return r, err
	}
	var drawn []*output.File
	for _, path := range []string{r.Spectrum, r.Picture, r.Report} {
		file, err := policy.Create(path)
		if err != nil {
			return r, err
		}
		defer file.Discard()
		drawn = append(drawn, file)
	}

	var err error
	// A step's options are pairs of a name and a value.
	step := func(result any, args []string, options ...string) {
		args = withOptions(args, options...)
		r.Commands = append(r.Commands, args)
		if force {
			args = append(slices.Clip(args), option.Flags(option.Named("force")))
		}
		if err == nil {
			err = sluice(args, result)
		}
	}
	var flatRun synth.Files
	var found struct {
		*cluster.Totals
		*compute.Backend
		Seconds float64 `json:"seconds"`
	}
	var made struct {
		synth.Files
		Photons int64 `json:"photons"`
	}
	var placed struct {
		Placed int64 `json:"placed"`
	}
	r.Shape, found.Totals, found.Backend = frame.Shape{Rows: synth.ChartSide, Cols: synth.ChartSide}, &r.Totals, &r.Backend
	step(&made, []string{"synth"}, "output", in("."), "shape", r.Shape.String(), "pattern", "chart", "frames", strconv.Itoa(frames))
	step(&flatRun, []string{"synth"}, "output", in("flat"), "shape", r.Shape.String(), "exposure", "1", "frames", strconv.Itoa(flatFrames))
	step(&found, []string{"find", made.Data}, "dark", made.Dark, "output", r.Output, "trace", trace)
	step(new(struct{}), []string{"find", flatRun.Data}, "dark", flatRun.Dark, "output", flat)
	step(&placed, []string{"image", r.Output}, "flat", flat, "energy", lonePhotons, "zoom", strconv.Itoa(zoom), "output", r.Image)
	if err != nil {
		return r, err
	}
	r.Files, r.Photons, r.Placed, r.Seconds, r.FramesPerSecond = made.Files, made.Photons, placed.Placed, found.Seconds, frames/found.Seconds
	if err := r.draw(ctx, trace, drawn[0], drawn[1], drawn[2]); err != nil {
		return r, err
	}
	return r, output.Commit(drawn...)
}

// draw calls package report itself, since it also wants some figures as PNG.
func (r *Result) draw(ctx context.Context, trace string, spectrum, picture, html io.Writer) error {
	r.Commands = append(r.Commands, withOptions([]string{"report", r.Output, r.Image, trace}, "output", r.Report))
	page, err := report.Build(ctx, []string{r.Output, r.Image, trace}, report.Options{Title: fmt.Sprintf("A test chart on %d × %d synthetic pixels", r.Rows, r.Cols)})
	if err != nil {
		return err
	}
	for _, s := range page.Sections {
		r.Peak = cmp.Or(r.Peak, s.Peak)
	}
	if err := page.WritePNG(spectrum, report.SpectrumFigure, report.HitMapFigure); err != nil {
		return err
	}
	if err := page.WritePNG(picture, report.PixelFigure, report.SubPixelFigure); err != nil {
		return err
	}
	return page.WriteHTML(html)
}

func withOptions(args []string, pairs ...string) []string {
	for pair := range slices.Chunk(pairs, 2) {
		args = append(args, option.Flags(option.Named(pair[0])), pair[1])
	}
	return args
}
