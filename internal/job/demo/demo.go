// Package demo goes from nothing to a picture: it exposes a synthetic sensor to
// a test chart at high flux, images it with and without resolving pile-up, and reports.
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
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/synth"
)

// A sensor of one chart's size gets the most photons per pixel from the least disk.
const (
	frames, flatFrames = 8_000, 6_000
	zoom               = 6
	flux               = 0.1  // photons for each pixel and frame, where the chart is bright
	transmission       = 0.75 // of the whole chart
)

// Result says what the demo made.
type Result struct {
	synth.Files
	frame.Shape
	cluster.Totals
	compute.Backend
	Seconds         float64 `json:"seconds"` // from the chart's frames to its image
	FramesPerSecond float64 `json:"frames_per_second"`

	Photons         int64          `json:"photons"`
	PileUp          cluster.PileUp `json:"pile_up"` // as the clusters show it
	Placed          int64          `json:"placed"`
	PlacedByMatched int64          `json:"placed_by_matched"`
	Peak            float64        `json:"peak_adu"`

	Output       string     `json:"clusters_file"`
	Image        string     `json:"image_file"`
	MatchedImage string     `json:"matched_image_file"`
	Spectrum     string     `json:"spectrum_file"` // a PNG of the spectrum and the hit map
	Picture      string     `json:"picture_file"`  // a PNG of the chart in pixels, and without and with resolving
	Report       string     `json:"report_file"`
	Commands     [][]string `json:"commands"` // the arguments of each step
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
	r := Result{Output: in("photons.clust"), Image: in("image.npy"), MatchedImage: in("matched.npy"),
		Spectrum: in("spectrum.png"), Picture: in("demo.png"), Report: in("report.html")}
	if err := cmp.Or(policy.Check(r.Output), policy.Check(flat), policy.Check(trace), policy.Check(r.Image), policy.Check(r.MatchedImage)); err != nil {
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
	type placement struct {
		Placed int64 `json:"placed"`
	}
	var flatRun synth.Files
	var found struct {
		*cluster.Totals
		*compute.Backend
		PileUp  *cluster.PileUp `json:"pile_up"`
		Imaging placement       `json:"imaging"`
		Seconds float64         `json:"seconds"`
	}
	var made struct {
		synth.Files
		Photons int64 `json:"photons"`
	}
	var matched placement
	r.Shape, found.Totals, found.Backend, found.PileUp = frame.Shape{Rows: synth.ChartSide, Cols: synth.ChartSide}, &r.Totals, &r.Backend, &r.PileUp
	step(&made, []string{"synth"}, "output", in("."), "shape", r.Shape.String(), "pattern", "chart", "photons", fmt.Sprintf("%.0f", flux*transmission*float64(r.Pixels())), "frames", strconv.Itoa(frames))
	step(&flatRun, []string{"synth"}, "output", in("flat"), "shape", r.Shape.String(), "exposure", "1", "frames", strconv.Itoa(flatFrames))
	step(new(struct{}), []string{"find", flatRun.Data}, "dark", flatRun.Dark, "output", flat)
	step(&found, []string{"find", made.Data}, "dark", made.Dark, "flat", flatRun.Data, "zoom", strconv.Itoa(zoom), "image", r.Image, "output", r.Output, "trace", trace)
	step(&matched, []string{"image", r.Output}, "flat", flat, "method", "matched", "zoom", strconv.Itoa(zoom), "output", r.MatchedImage)
	if err != nil {
		return r, err
	}
	r.Files, r.Photons, r.Placed, r.PlacedByMatched = made.Files, made.Photons, found.Imaging.Placed, matched.Placed
	r.Seconds, r.FramesPerSecond = found.Seconds, frames/found.Seconds
	if err := r.draw(ctx, trace, drawn[0], drawn[1], drawn[2]); err != nil {
		return r, err
	}
	return r, output.Commit(drawn...)
}

// draw calls package report itself, since it also wants some figures as PNG.
func (r *Result) draw(ctx context.Context, trace string, spectrum, picture, html io.Writer) error {
	files := []string{r.Output, r.Image, r.MatchedImage, trace}
	r.Commands = append(r.Commands, withOptions(append([]string{"report"}, files...), "output", r.Report))
	page, err := report.Build(ctx, files, report.Options{Title: fmt.Sprintf("A test chart on %d × %d synthetic pixels", r.Rows, r.Cols)})
	if err != nil {
		return err
	}
	for _, s := range page.Sections {
		r.Peak = cmp.Or(r.Peak, s.Peak)
	}
	return cmp.Or(
		writePNG(spectrum, page, []figure{{r.Output, report.SpectrumFigure, "Spectrum of the clusters"}, {r.Output, report.HitMapFigure, "Hit map"}}),
		writePNG(picture, page, []figure{
			{r.Image, report.PixelFigure, fmt.Sprintf("Whole pixels, at a flux of %v", flux)},
			{r.MatchedImage, report.SubPixelFigure, "One photon for each cluster (matched)"},
			{r.Image, report.SubPixelFigure, "Overlapping photons resolved (resolve)"},
		}),
		page.WriteHTML(html))
}

// figure is one of a page's, with the title that it gets in a picture.
type figure struct{ file, name, title string }

func writePNG(w io.Writer, page *report.Page, figures []figure) error {
	var panels []plot.Panel
	for _, f := range figures {
		panel, err := page.Panel(f.file, f.name)
		if err != nil {
			return err
		}
		panels = append(panels, panel.Titled(f.title))
	}
	return plot.WritePNG(w, panels...)
}

func withOptions(args []string, pairs ...string) []string {
	for pair := range slices.Chunk(pairs, 2) {
		args = append(args, option.Flags(option.Named(pair[0])), pair[1])
	}
	return args
}
