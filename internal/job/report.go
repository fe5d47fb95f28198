package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/internal/format/output"
	page "github.com/sluice-xray/sluice/internal/report"
)

// Page draws the files of a run on one HTML page.
type Page struct {
	Files  []string `json:"data" arg:"" name:"file" sep:"none" help:"A run's files: clusters, events, photons, images, sums, series, profiles, histograms, fits, pedestals, masks, traces or frames."`
	Output string   `json:"output" short:"o" required:"" placeholder:"OUT.html" help:"The page to write."`
	Force  bool     `json:"force" help:"Replace outputs that exist."`
	Title  string   `json:"title" placeholder:"TEXT" help:"The page's title (default: the first file's name)."`

	Reading        `group:"Reading frames"`
	ClusterReading `group:"Reading clusters"`
}

// Check implements Job.
func (p *Page) Check() error { return output.CheckName(p.Output, "a report", ".html") }

// Run implements Job.
func (p *Page) Run(ctx context.Context, env Env, in Inputs, out Outputs) (Report, error) {
	r := begin(env, in, out, p.Force, p.Files...)
	defer r.close()
	clusters, err := p.clusterOptions("")
	if err != nil {
		return nil, err
	}
	// The type is for whichever files can hold it.
	if stated, err := p.clusterOptions(p.Dtype); err == nil {
		clusters = stated
	}
	file, err := r.create(p.Output)
	if err != nil {
		return nil, err
	}
	built, err := page.Build(ctx, p.Files, page.Options{Title: p.Title, OpenFrames: p.Open, Clusters: clusters, Progress: env.Progress,
		ReadCurves: func(in page.FitInput) (func(int, *fit.Curve), error) { return p.readCurves(ctx, r, in) }})
	if err != nil {
		return nil, err
	}
	if err := built.WriteHTML(file); err != nil {
		return nil, err
	}
	for _, skipped := range built.Skipped {
		r.warn(errors.New(skipped))
	}
	for _, s := range built.Sections {
		r.warn(s.Warnings...)
	}
	return pageReport{p.Output, append([]*page.Section{}, built.Sections...), append([]page.Topic{}, built.Missing...)}, output.Commit(file)
}

// readCurves reads them as the fit did. Its file does not say whether a .npy was read as a scan, but only one way gives its shape.
func (p *Page) readCurves(ctx context.Context, r *run, in page.FitInput) (load func(int, *fit.Curve), err error) {
	for _, scan := range []bool{false, true} {
		f := Fit{Cube: in.Data, X: in.X, Objective: in.Objective, Scan: scan, Reading: p.Reading}
		read, err := f.open(ctx, r)
		if err != nil {
			return nil, err
		}
		curves, err := read()
		if err != nil {
			return nil, err
		} else if slices.Equal(curves.Shape, in.Shape) {
			return curves.Load, f.complete(curves, Inputs{}, fit.Options{})
		}
	}
	return nil, fmt.Errorf("%s does not have a curve for each fit", in.Data)
}

type pageReport struct {
	Output   string          `json:"output"`
	Sections []*page.Section `json:"sections"`
	Missing  []page.Topic    `json:"missing"`
}

func (r pageReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Wrote %s.\n", r.Output)
	for _, s := range r.Sections {
		WriteField(w, s.Title, "%s", s.File)
	}
	var missing []string
	for _, topic := range r.Missing {
		missing = append(missing, strings.ToLower(topic.Name))
	}
	if len(missing) > 0 {
		fmt.Fprintf(w, "Not on the page, which says how to get them: %s.\n", strings.Join(missing, "; "))
	}
}
