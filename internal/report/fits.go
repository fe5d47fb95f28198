package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/internal/report/plot"
)

// FitInput names the curves that were fitted.
type FitInput struct {
	Data, X   string
	Objective fit.Objective
	Shape     []int // of the pixels
}

// fits is a file of them, with a column of values for each field.
type fits struct {
	Model     string        `json:"model"`
	Objective fit.Objective `json:"objective"`
	Settings  struct {
		Data  []string   `json:"data"`
		X     string     `json:"x"`
		Range []*float64 `json:"range"`
	} `json:"settings"`

	path    string
	model   fit.Model
	dims    []int
	columns map[string][]float64
}

func (b *builder) readFits(path string) (f *fits, err error) {
	f = &fits{path: path, columns: map[string][]float64{}}
	if _, _, err := sidecar.Load(path, fitsKind, sidecar.Sample, f); err != nil {
		return nil, err
	} else if f.model, err = fit.ParseModel(f.Model); err != nil {
		return nil, fmt.Errorf("%s: %w: %w", path, frame.ErrCorrupt, err)
	}
	table, dims, err := npy.OpenRecords(path)
	if err != nil {
		return nil, err
	}
	defer table.Close()
	names := []string{"chi2", "points", "status"}
	for _, name := range f.model.Parameters() {
		names = append(names, name, name+"_error")
	}
	if err := hostmem.Check("the fits of "+path, 8*(len(names)+3)*int(table.Rows())); err != nil {
		return nil, err
	}
	columns, values := make([]npy.Column, len(names)), make([][]float64, len(names))
	for i, name := range names {
		if columns[i] = table.Column(name); !columns[i].IsReal() && !columns[i].IsInteger() {
			return nil, fmt.Errorf("%s: %w: it has no field %s, as fits of %s do", path, frame.ErrCorrupt, name, f.model)
		}
		values[i] = make([]float64, 0, table.Rows())
	}
	err = b.eachRow(list{Table: table, path: path}, func(row []byte) {
		for i := range columns {
			if columns[i].IsReal() {
				values[i] = append(values[i], columns[i].Real(row))
			} else {
				whole, _ := columns[i].Integer(row)
				values[i] = append(values[i], float64(whole))
			}
		}
	})
	for i, name := range names {
		f.columns[name] = values[i]
	}
	f.dims = dims
	return f, err
}

// shape lays the fits out as a frame, whose columns are their last axis.
func (f *fits) shape() frame.Shape {
	count := len(f.columns["status"])
	if len(f.dims) < 2 || count == 0 {
		return frame.Shape{Rows: 1, Cols: count}
	}
	return frame.Shape{Rows: count / f.dims[len(f.dims)-1], Cols: f.dims[len(f.dims)-1]}
}

func (b *builder) addFits(path string) error {
	f, err := b.readFits(path)
	if err != nil {
		return err
	}
	s, shape := b.section(fitsPlace, "Fits", path), f.shape()
	statuses, failed := map[string]int{}, 0
	for _, code := range f.columns["status"] {
		status := fit.Status(min(max(code, 0), float64(fit.NotConverged)))
		if statuses[status.String()]++; !status.OK() {
			failed++
		}
	}
	s.AddFact("Model", "%s", f.model)
	s.AddFact("Fits", "%s", words.Grouped(shape.Pixels()))
	s.AddFact("Failed", "%s", words.Grouped(failed))
	s.AddFact("Statuses", "%s", ListCounts(statuses))
	if err := b.drawSampleFits(s, f); err != nil {
		s.Warnings = append(s.Warnings, fmt.Errorf("cannot show the curves that %s was fitted to: %w", path, err))
	}

	perPoint := slices.Clone(f.columns["chi2"])
	for i := range perPoint {
		perPoint[i] /= f.columns["points"][i]
	}
	rows := [][]string{{"Parameter", "Median", "Median error", "Spread (σ)"}}
	for _, name := range f.model.Parameters() {
		values := sortedFinite(f.columns[name])
		if len(values) == 0 {
			continue
		}
		spread := (quantile(values, 0.8413) - quantile(values, 0.1587)) / 2
		rows = append(rows, []string{name, fmt.Sprintf("%.6g", quantile(values, 0.5)), fmt.Sprintf("%.3g", robust.Median(slices.Clone(f.columns[name+"_error"]))), fmt.Sprintf("%.3g", spread)})
		b.drawParameter(s, name, shape, f.columns[name])
	}
	b.drawParameter(s, "χ² per point", shape, perPoint)
	s.AddRows("Parameters", rows, "Of the fits that succeeded. The spread is half the range of the middle 68%.")
	if d, err := readDescription(path, fitsKind); err == nil {
		s.addTable("Settings", d.Settings)
	}
	return nil
}

func sortedFinite(values []float64) []float64 {
	sorted := slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return !isFinite(v) })
	slices.Sort(sorted)
	return sorted
}

func quantile(sorted []float64, share float64) float64 {
	return sorted[int(math.Round(share*float64(len(sorted)-1)))]
}

// drawParameter draws a map and a distribution, unless all fits agree, as for a fixed parameter.
func (b *builder) drawParameter(s *Section, name string, shape frame.Shape, values []float64) {
	sorted := sortedFinite(values)
	if len(sorted) == 0 || sorted[0] == sorted[len(sorted)-1] {
		return
	}
	// A few fits that went astray would otherwise set the range.
	middle, reach := quantile(sorted, 0.5), 3*(quantile(sorted, 0.84)-quantile(sorted, 0.16))
	lo, hi := max(sorted[0], middle-reach), min(sorted[len(sorted)-1], middle+reach)
	if lo == hi {
		lo, hi = sorted[0], sorted[len(sorted)-1]
	}
	clamped := make([]float64, len(values))
	for i, value := range values {
		clamped[i] = min(max(value, lo), hi)
	}
	b.draw(s, "Map of "+name, plot.Map(pixelAxes("Map of "+name), name, shape, clamped), "Fits that failed are grey.")
	if b.failure == nil {
		s.Figures[len(s.Figures)-1].StartsRow = true
	}
	lo, hi = lo-(hi-lo)/10, hi+(hi-lo)/10
	counts, outside := make([]float64, min(100, 5+int(math.Sqrt(float64(len(sorted)))))), 0
	for _, value := range sorted {
		if bin := (value - lo) / (hi - lo) * float64(len(counts)); bin >= 0 && bin < float64(len(counts)) {
			counts[int(bin)]++
		} else {
			outside++
		}
	}
	if outside < len(sorted) {
		b.draw(s, "Distribution of "+name, plot.Counts(plot.Axes{Title: "Distribution of " + name, X: name, Y: "fits"}, plot.Series{Lo: lo, Hi: hi, Values: counts}),
			fmt.Sprintf("Of the %s, %s lie outside this range.", words.CountOf(len(sorted), "fit"), words.Grouped(outside)))
	}
}

// samples returns the fits whose χ² is typical, low and the highest, and one that failed.
func (f *fits) samples() (pixels []int, captions []string) {
	add := func(pixel int, caption string) {
		if pixel >= 0 && !slices.Contains(pixels, pixel) {
			pixels, captions = append(pixels, pixel), append(captions, caption)
		}
	}
	costs := f.columns["chi2"]
	if sorted := sortedFinite(costs); len(sorted) > 0 {
		add(slices.Index(costs, quantile(sorted, 0.5)), "A typical fit, with the median χ².")
		add(slices.Index(costs, quantile(sorted, 0.1)), "A good fit: a tenth have a lower χ².")
		add(slices.Index(costs, quantile(sorted, 1)), "The fit with the highest χ².")
	}
	if pixel := slices.IndexFunc(costs, math.IsNaN); pixel >= 0 {
		add(pixel, "The first fit that failed.")
	}
	return pixels, captions
}

// input finds the files of the curves.
func (f *fits) input() (in FitInput, err error) {
	in = FitInput{X: f.Settings.X, Objective: f.Objective, Shape: f.dims}
	if in.Data, err = locate(f.Settings.Data[0], f.path); err == nil && extension(in.X) == ".npy" {
		in.X, err = locate(in.X, f.path)
	}
	return in, err
}

func (b *builder) drawSampleFits(s *Section, f *fits) error {
	// The curves are read whole.
	const mostValues = 1 << 28
	pixels, captions := f.samples()
	if b.ReadCurves == nil || len(f.Settings.Data) != 1 || len(pixels) == 0 {
		return nil
	} else if values := float64(f.shape().Pixels()) * slices.Max(f.columns["points"]); values > mostValues {
		s.AddFact("Sample curves", "none, as there are over %s values", words.Grouped(mostValues))
		return nil
	}
	in, err := f.input()
	if err != nil {
		return err
	}
	load, err := b.ReadCurves(in)
	if err != nil {
		return err
	}
	for i, pixel := range pixels {
		var curve fit.Curve
		load(pixel, &curve)
		title := fmt.Sprintf("Pixel (%d, %d)", pixel%f.shape().Cols, pixel/f.shape().Cols)
		measured, model := f.traces(pixel, curve)
		b.draw(s, "Sample fit", plot.Graph(plot.Axes{Title: title, X: "x", Y: "value"}, measured).WithFits(model...), captions[i]+f.parametersOf(pixel))
	}
	return nil
}

// traces returns a pixel's points within the range, and its model unless that failed.
func (f *fits) traces(pixel int, curve fit.Curve) (measured plot.Trace, model []plot.Trace) {
	bounds := []float64{math.Inf(-1), math.Inf(1)}
	for i, end := range f.Settings.Range {
		if end != nil && i < len(bounds) {
			bounds[i] = *end
		}
	}
	var order []int
	for i, x := range curve.X {
		if x >= bounds[0] && x < bounds[1] && (curve.Exposures == nil || curve.Exposures[i] > 0) {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(curve.X[a], curve.X[b]) })
	x := make([]float64, len(order))
	for i, point := range order {
		x[i] = curve.X[point]
	}
	measured = traceOf("measured", x, func(i int) reading {
		r := reading{value: curve.Y[order[i]]}
		if curve.Errors != nil {
			r.err = curve.Errors[order[i]]
		} else if f.Objective == fit.Poisson {
			r.err = math.Sqrt(r.value)
		}
		if curve.Exposures != nil {
			r = r.per(curve.Exposures[order[i]])
		}
		return r
	})
	if measured.Style = plot.Apart; len(x) == 0 || math.IsNaN(f.columns["chi2"][pixel]) {
		return measured, nil
	}
	var parameters [fit.MaxParameters]float64
	for i, name := range f.model.Parameters() {
		parameters[i] = f.columns[name][pixel]
	}
	line := make([]float64, mostPoints+1)
	for i := range line {
		line[i] = x[0] + (x[len(x)-1]-x[0])*float64(i)/mostPoints
	}
	return measured, []plot.Trace{{Name: "fit", X: line, Y: f.model.Evaluate(line, parameters)}}
}

func (f *fits) parametersOf(pixel int) string {
	if math.IsNaN(f.columns["chi2"][pixel]) {
		return ""
	}
	var parts []string
	for _, name := range f.model.Parameters() {
		parts = append(parts, name+" = "+reading{f.columns[name][pixel], f.columns[name+"_error"][pixel]}.String())
	}
	return " " + strings.Join(parts, ", ") + ", from " + strconv.Itoa(int(f.columns["points"][pixel])) + " points."
}
