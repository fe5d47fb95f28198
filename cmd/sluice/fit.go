package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/job/cube"
)

type fitCommand struct {
	Cube       string             `arg:"" help:"A histogram, a .npy whose last axis is the points, or a scan whose frames are the points."`
	Out        outputFlags        `embed:"" set:"output=The fits to write, as .npy."`
	Model      string             `required:"" placeholder:"NAME" help:"Pol1, Pol2, Gaussian, GaussianErfcPlateau, GaussianChargeSharing, GaussianChargeSharingKb, RisingScurve or FallingScurve."`
	Objective  fit.Objective      `enum:"chi2,poisson" default:"chi2" help:"What to minimise; poisson is for counts that the model describes all over the range."`
	X          string             `placeholder:"FILE|FIRST:LAST" help:"A .npy with each point's x, or the x of the first and last of evenly spaced points."`
	Errors     string             `placeholder:"FILE" help:"A .npy with the error of each value, or of each point for all pixels. An error of 0 skips a point."`
	Range      intervalValue      `placeholder:"LO:HI" help:"Only the points with x at least LO and below HI."`
	Start      map[string]float64 `mapsep:"," placeholder:"NAME=VALUE" help:"Start values (default: from each curve)."`
	Fix        map[string]float64 `mapsep:"," placeholder:"NAME=VALUE" help:"Parameters that are not fitted."`
	Bound      map[string]string  `mapsep:"," placeholder:"NAME=LO:HI" help:"Limits of parameters; either end may be left out."`
	Iterations int                `default:"200" help:"The most steps of one fit."`
	Threads    int                `placeholder:"N" help:"Compute threads (default: all cores)."`
	Scan       bool               `help:"Read a .npy as a stack of frames, whose first axis is the points." group:"Reading frames"`
	Input      inputFlags         `embed:"" group:"Reading frames"`
}

// intervalValue is LO:HI, where either may be left out.
type intervalValue struct{ within *fit.Range }

func (v *intervalValue) UnmarshalText(text []byte) error {
	lo, hi, ok := parseInterval(string(text), math.Inf(-1), math.Inf(1))
	if !ok {
		return fmt.Errorf("%q is not a range: write LO:HI with LO < HI, such as 0: or 1000:1400", text)
	}
	v.within = &fit.Range{Lo: lo, Hi: hi}
	return nil
}

func (f *fitCommand) options() (o fit.Options, err error) {
	o = fit.Options{Objective: f.Objective, Start: f.Start, Fixed: f.Fix, Bounds: map[string]fit.Range{}, Range: f.Range.within, Iterations: f.Iterations}
	for name, text := range f.Bound {
		var bounds intervalValue
		if err := bounds.UnmarshalText([]byte(text)); err != nil {
			return o, fmt.Errorf("%w: %w", option.With("bound", name), err)
		}
		o.Bounds[name] = *bounds.within
	}
	if f.Errors != "" && f.Objective == fit.Poisson {
		return o, fmt.Errorf("%w takes no %w: the counts set them", option.With("objective", fit.Poisson), option.Named("errors"))
	}
	if o.Model, err = fit.ParseModel(f.Model); err != nil {
		return o, err
	}
	return o, cmp.Or(o.Check(), compute.Options{Threads: f.Threads}.Check(), output.CheckName(f.Out.Output, "a file of fits", ".npy"))
}

func isNpy(path string) bool { return strings.EqualFold(filepath.Ext(path), ".npy") }

// open returns the input's files, and the function that reads them.
func (f *fitCommand) open(ctx context.Context, kind format.Kind) (files []string, read func() (*cube.Cube, error), done func() error, err error) {
	files, done = []string{f.Cube, output.Sidecar(f.Cube)}, func() error { return nil }
	switch {
	case kind == format.Histogram && !f.Scan:
		return files, func() (*cube.Cube, error) { return cube.ReadHistogram(f.Cube) }, done, nil
	case kind != format.Frames:
		return nil, nil, nil, fmt.Errorf("%s holds no frames or curves to fit: its kind is %q", f.Cube, kind)
	case isNpy(f.Cube) && !f.Scan:
		return files, func() (*cube.Cube, error) { return cube.ReadArray(f.Cube) }, done, nil
	}
	src, err := f.Input.open(f.Cube)
	if err != nil {
		return nil, nil, nil, err
	}
	return src.Info().Files, func() (*cube.Cube, error) { return cube.ReadScan(ctx, src) }, src.Close, nil
}

// complete gives the curves their x and their errors.
func (f *fitCommand) complete(curves *cube.Cube) (err error) {
	firstText, lastText, _ := strings.Cut(f.X, ":")
	first, firstErr := strconv.ParseFloat(firstText, 64)
	last, lastErr := strconv.ParseFloat(lastText, 64)
	switch {
	case isNpy(f.X):
		err = curves.ReadX(f.X)
	case f.X != "" && (firstErr != nil || lastErr != nil || first == last || math.IsNaN(0*first*last)):
		err = usagef("%w is a .npy file or two different numbers FIRST:LAST, not %q", option.Named("x"), f.X)
	case f.X != "":
		curves.SpanX(first, last)
	}
	if err == nil && f.Errors != "" {
		err = curves.ReadErrors(f.Errors)
	}
	if err != nil {
		return err
	}
	return curves.Prepare(f.Range.within)
}

func (f *fitCommand) Run(ctx context.Context, c *console) error {
	o, err := f.options()
	if err != nil {
		return usageError{err}
	}
	kind, err := format.KindOf(f.Cube)
	if err != nil {
		return err
	}
	inputs, read, done, err := f.open(ctx, kind)
	if err != nil {
		return err
	}
	defer func() { _ = done() }()
	files, err := createAll(output.Policy{Force: f.Out.Force, Inputs: slices.Concat(inputs, []string{f.X, f.Errors})}, output.Sidecar(f.Out.Output), f.Out.Output)
	defer files.discard()
	if err != nil {
		return err
	}
	curves, err := read()
	if err == nil {
		err = f.complete(curves)
	}
	if err != nil {
		return err
	}

	threads, start := cmp.Or(f.Threads, runtime.GOMAXPROCS(0)), time.Now()
	o.Threads = threads
	results, err := fit.Each(ctx, curves.Pixels(), curves.Load, o)
	if err != nil {
		return fmt.Errorf("stopped fitting %s: %w", f.Cube, err)
	}
	r := fitReport{Output: f.Out.Output, Threads: threads, Seconds: time.Since(start).Seconds()}
	r.summarise(curves, o, results)
	c.warn(r.Warnings...)
	if err := cmp.Or(files[0].WriteJSON(r.sidecar(f)), curves.WriteResults(files[1], o.Model, results), context.Cause(ctx)); err != nil {
		return err
	}
	if err := output.Commit(files...); err != nil {
		return err
	}
	return c.print(r)
}

// outputFiles are outputs that get their names together.
type outputFiles []*output.File

// createAll checks and starts outputs. Defer discard, even after an error.
func createAll(policy output.Policy, paths ...string) (files outputFiles, err error) {
	for _, path := range paths {
		file, err := policy.Create(path)
		if err != nil {
			return files, err
		}
		files = append(files, file)
	}
	return files, nil
}

func (files outputFiles) discard() {
	for _, file := range files {
		file.Discard()
	}
}
