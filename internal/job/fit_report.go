package job

import (
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/internal/job/cube"
	page "github.com/sluice-xray/sluice/internal/report"
)

type fitSummary struct {
	Model         fit.Model           `json:"model"`
	Objective     fit.Objective       `json:"objective"`
	Parameters    []string            `json:"parameters"`
	Shape         []int               `json:"array_shape"`
	Fits          int                 `json:"fits"`
	Failed        int                 `json:"failed"`
	Statuses      map[string]int      `json:"statuses"`
	SkippedPoints int                 `json:"skipped_points"`
	Medians       map[string]nullable `json:"medians"` // of the output's fields
}

type fitReport struct {
	Output string `json:"output"`
	fitSummary
	BeyondNoise   int      `json:"beyond_noise,omitempty"` // scans whose edge of the noise was left out
	Threads       int      `json:"threads"`
	Seconds       float64  `json:"seconds"` // of the fits, without reading and writing
	FitsPerSecond nullable `json:"fits_per_second"`
}

func (r *fitReport) summarise(curves *cube.Cube, o fit.Options, results []fit.Result) {
	r.fitSummary = fitSummary{Model: o.Model, Objective: o.Objective, Parameters: o.Model.Parameters(),
		Shape: curves.Shape, Fits: len(results), Statuses: map[string]int{}, Medians: map[string]nullable{}}
	for i := range results {
		r.Statuses[results[i].Status.String()]++
		r.SkippedPoints += results[i].Skipped
		if !results[i].Status.OK() {
			r.Failed++
		}
	}
	values := make([]float64, len(results))
	median := func(name string, field func(*fit.Result) float64) {
		for i := range results {
			values[i] = field(&results[i])
		}
		r.Medians[name] = nullable(robust.Median(values))
	}
	for k, name := range r.Parameters {
		median(name, func(r *fit.Result) float64 { return r.Values[k] })
		median(name+"_error", func(r *fit.Result) float64 { return r.Errors[k] })
	}
	median("chi2", func(r *fit.Result) float64 { return r.Cost })
	median("points", func(r *fit.Result) float64 { return float64(r.Points) })

	r.FitsPerSecond = nullable(float64(r.Fits) / r.Seconds)
}

type fitSettings struct {
	Data       []string           `json:"data"`
	X          string             `json:"x,omitempty"`
	Errors     string             `json:"errors,omitempty"`
	Range      []nullable         `json:"range,omitempty"`
	Start      map[string]float64 `json:"start,omitempty"`
	Fix        map[string]float64 `json:"fix,omitempty"`
	Bound      map[string]string  `json:"bound,omitempty"`
	Iterations int                `json:"iterations"`
}

func (r *fitReport) sidecar(f *Fit) any {
	var codes []string
	for status := range fit.NotConverged + 1 {
		codes = append(codes, status.String())
	}
	settings := fitSettings{Data: []string{f.Cube}, X: f.X, Errors: f.Errors, Start: f.Start, Fix: f.Fix, Bound: f.Bound, Iterations: f.Iterations}
	if f.Range.given() {
		settings.Range = []nullable{nullable(f.Range.lo), nullable(f.Range.hi)}
	}
	return struct {
		sidecar.Header
		fitSummary
		StatusCodes []string    `json:"status_codes"`
		Settings    fitSettings `json:"settings"`
	}{sidecar.HeaderOf("fits"), r.fitSummary, codes, settings}
}

func (r fitReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Fitted %s by %s in %.2f s: %s.\n", r.Model, r.Objective, r.Seconds, page.ListCounts(r.Statuses))
	if r.SkippedPoints > 0 {
		fmt.Fprintf(w, "Skipped %s that %s no value or no error.\n", words.CountOf(r.SkippedPoints, "point"), words.Pick(r.SkippedPoints, "has", "have"))
	}
	if r.BeyondNoise > 0 {
		fmt.Fprintf(w, "Left out the edge of the noise in %s, and fitted that of the photons.\n", words.CountOf(r.BeyondNoise, "scan"))
	}
	if r.Fits > 1 {
		fmt.Fprintln(w, "The medians are:")
	}
	for _, name := range r.Parameters {
		fmt.Fprintf(w, "  %-8s %.6g ± %.3g\n", name, r.Medians[name], r.Medians[name+"_error"])
	}
	fmt.Fprintf(w, "  %-8s %.6g for %.0f points\nWrote %s.\n", "chi2", r.Medians["chi2"], r.Medians["points"], r.Output)
}
