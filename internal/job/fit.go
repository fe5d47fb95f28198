package job

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/internal/format/sumfile"
	"github.com/sluice-xray/sluice/internal/job/cube"
)

// Fit fits a model to each pixel's spectrum or threshold scan.
type Fit struct {
	Cube       string `json:"data" arg:"" help:"A histogram, sums by groups, a .npy whose last axis is the points, or a scan whose frames are the points."`
	Writing    `set:"output=The fits to write, as .npy."`
	Model      string             `json:"model" required:"" placeholder:"NAME" help:"Pol1, Pol2, Gaussian, GaussianErfcPlateau, GaussianChargeSharing, GaussianChargeSharingKb, RisingScurve or FallingScurve."`
	Objective  fit.Objective      `json:"objective" enum:"chi2,poisson" default:"chi2" help:"What to minimise; poisson is for counts that the model describes all over the range."`
	X          string             `json:"x" placeholder:"FILE|FIRST:LAST" help:"A .npy with each point's x, or the x of the first and last of evenly spaced points."`
	Errors     string             `json:"errors" placeholder:"FILE" help:"A .npy with the error of each value, or of each point for all pixels. An error of 0 skips a point."`
	Range      openRange          `json:"range" placeholder:"LO:HI" help:"Only the points with x at least LO and below HI (default: all, but only the photons' edge of a scan that runs into the noise)."`
	Start      map[string]float64 `json:"start" mapsep:"," placeholder:"NAME=VALUE" help:"Start values (default: from each curve)."`
	Fix        map[string]float64 `json:"fix" mapsep:"," placeholder:"NAME=VALUE" help:"Parameters that are not fitted."`
	Bound      map[string]string  `json:"bound" mapsep:"," placeholder:"NAME=LO:HI" help:"Limits of parameters; either end may be left out."`
	Iterations int                `json:"iterations" default:"200" help:"The most steps of one fit."`
	Threads    int                `json:"threads" placeholder:"N" help:"Compute threads (default: all cores)."`

	Scan    bool `json:"scan" group:"Reading frames" help:"Read a .npy as a stack of frames, whose first axis is the points."`
	Reading `group:"Reading frames"`

	// Sums stand in for the file, if a front end has them in memory.
	Sums *sumfile.File `json:"-" kong:"-"`
}

func (f *Fit) options() (o fit.Options, err error) {
	o = fit.Options{Objective: f.Objective, Start: f.Start, Fixed: f.Fix, Bounds: map[string]fit.Range{}, Iterations: f.Iterations,
		Threads: parallel.AllThreads(f.Threads)}
	if f.Range.given() {
		o.Range = &fit.Range{Lo: f.Range.lo, Hi: f.Range.hi}
	}
	for name, text := range f.Bound {
		var bounds openRange
		if err := bounds.UnmarshalText([]byte(text)); err != nil {
			return o, fmt.Errorf("%w: %w", option.With("bound", name), err)
		}
		o.Bounds[name] = fit.Range{Lo: bounds.lo, Hi: bounds.hi}
	}
	if f.Errors != "" && f.Objective == fit.Poisson {
		return o, fmt.Errorf("%w takes no %w: the counts set them", option.With("objective", fit.Poisson), named("errors"))
	}
	o.Model, err = fit.ParseModel(f.Model)
	return o, err
}

// Check implements Job.
func (f *Fit) Check() error {
	o, err := f.options()
	if err != nil {
		return UsageError{err}
	}
	return Usage(cmp.Or(compute.Options{Threads: f.Threads}.Check(), o.Check(), output.CheckName(f.Output, "a file of fits", ".npy")))
}

func isNpy(path string) bool { return strings.EqualFold(filepath.Ext(path), ".npy") }

// Run implements Job.
func (f *Fit) Run(ctx context.Context, env Env, in Inputs, out Outputs) (Report, error) {
	r := begin(env, in, out, f.Force, f.Cube, f.X, f.Errors)
	defer r.close()
	o, _ := f.options()
	read, err := f.open(ctx, r)
	if err != nil {
		return nil, err
	}
	files, err := r.createAll(WithSidecars(f.Output)...)
	if err != nil {
		return nil, err
	}
	curves, err := read()
	if err != nil {
		return nil, err
	}
	if err := f.complete(curves, in, o); err != nil {
		return nil, err
	}

	start, advance := time.Now(), env.Progress("fitting", curves.Pixels())
	results, err := fit.Each(ctx, curves.Pixels(), func(pixel int, curve *fit.Curve) {
		curves.Load(pixel, curve)
		if pixel%256 == 0 {
			advance(pixel)
		}
	}, o)
	beyondNoise := 0
	if err == nil {
		beyondNoise, err = leaveNoiseEdges(ctx, curves, o, results)
	}
	if err != nil {
		return nil, fmt.Errorf("stopped fitting %s: %w", f.Cube, err)
	}
	advance(len(results))
	report := &fitReport{Output: f.Output, BeyondNoise: beyondNoise, Threads: o.Threads, Seconds: time.Since(start).Seconds()}
	report.summarise(curves, o, results)
	r.warn(curves.Review(o.Model, results)...)

	if out.Values != nil {
		var file bytes.Buffer
		if err := curves.WriteResults(&file, o.Model, results); err != nil {
			return nil, err
		}
		return report, out.Values(file.Bytes(), file.Len())
	}
	if err := curves.WriteResults(files[0], o.Model, results); err != nil || ctx.Err() != nil {
		return nil, cmp.Or(err, context.Cause(ctx))
	}
	if err := sidecar.Write(files[1], report.sidecar(f), files[0]); err != nil {
		return nil, err
	}
	return report, output.Commit(files[1], files[0])
}

// open returns the function that reads the curves, so that the outputs can be checked first.
func (f *Fit) open(ctx context.Context, r *run) (read func() (*cube.Cube, error), err error) {
	scan := r.in.Frames
	switch kind, err := format.KindOf(f.Cube); {
	case f.Sums != nil:
		return func() (*cube.Cube, error) { return cube.FromSums(f.Cube, *f.Sums, f.Objective) }, nil
	case r.in.Curves != nil:
		return func() (*cube.Cube, error) { return cube.FromArray(f.Cube, *r.in.Curves) }, nil
	case r.in.Spectra != nil:
		return func() (*cube.Cube, error) { return cube.FromHistogram(f.Cube, r.in.Spectra[0]), nil }, nil
	case scan != nil:
	case err != nil:
		return nil, err
	case sumfile.Is(f.Cube):
		r.protect(sumfile.Companions(f.Cube)...)
		return func() (*cube.Cube, error) { return cube.ReadSums(f.Cube, f.Objective) }, nil
	case kind == format.Histogram && !f.Scan:
		return func() (*cube.Cube, error) { return cube.ReadHistogram(f.Cube) }, nil
	case kind != format.Frames:
		return nil, fmt.Errorf("%s holds no frames or curves to fit: its kind is %q", f.Cube, kind)
	case isNpy(f.Cube) && !f.Scan:
		return func() (*cube.Cube, error) { return cube.ReadArray(f.Cube) }, nil
	default:
		if scan, err = f.openOne(f.Cube); err != nil {
			return nil, err
		}
		r.keep(scan)
	}
	r.protect(scan.Info().Files...)
	return func() (*cube.Cube, error) { return cube.ReadScan(ctx, scan) }, nil
}

// complete gives the curves their x and their errors.
func (f *Fit) complete(curves *cube.Cube, in Inputs, o fit.Options) (err error) {
	firstText, lastText, _ := strings.Cut(f.X, ":")
	first, firstErr := strconv.ParseFloat(firstText, 64)
	last, lastErr := strconv.ParseFloat(lastText, 64)
	switch {
	case in.X != nil:
		err = curves.SetX(f.X, *in.X)
	case isNpy(f.X):
		err = curves.ReadX(f.X)
	case f.X != "" && (firstErr != nil || lastErr != nil || first == last || math.IsNaN(0*first*last)):
		err = Usagef("%w is a .npy file or two different numbers FIRST:LAST, not %q", named("x"), f.X)
	case f.X != "":
		curves.SpanX(first, last)
	}
	switch {
	case err != nil:
	case in.Errors != nil:
		err = curves.SetErrors(f.Errors, *in.Errors)
	case f.Errors != "":
		err = curves.ReadErrors(f.Errors)
	}
	if err != nil {
		return err
	}
	return curves.Prepare(o.Range)
}
