package fit

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/sluice-xray/sluice/internal/base/parallel"
)

// Curve is the points of one pixel, in any order. A point is skipped if one of
// its numbers is not finite, if its error or exposure is not above 0, or if it
// is a negative count in a Poisson fit.
type Curve struct {
	X, Y []float64
	// Errors, unless nil, are the standard deviations of Y. A Poisson fit takes none.
	Errors []float64
	// Exposures, unless nil, multiply the model, as the widths of unequal bins do.
	Exposures []float64
	// Start, unless nil, gives this curve's own start values, in the model's
	// order. NaN leaves one to the options or the data.
	Start []float64
}

// Status says how a fit ended.
type Status uint8

// The statuses. Their numbers are stored in files.
const (
	Converged    Status = iota
	AtBound             // converged, with a parameter on a bound
	TooFewPoints        // fewer than there are free parameters
	Flat                // all points are equal, so there is no peak or edge
	Singular            // the points do not determine every parameter
	NotConverged        // within the iterations allowed
)

var statusNames = [...]string{"converged", "at_bound", "too_few_points", "flat", "singular", "not_converged"}

func (s Status) String() string {
	if int(s) >= len(statusNames) {
		return fmt.Sprintf("status %d", uint8(s))
	}
	return statusNames[s]
}

// OK reports whether the fit has a result.
func (s Status) OK() bool { return s <= AtBound }

// Result is the fit of one curve. Unless its Status is OK, Values, Errors and Cost are NaN.
type Result struct {
	Values [MaxParameters]float64 // in the model's order
	// Errors are standard deviations from the linearised model. They are 0 for
	// a parameter that is fixed or on a bound.
	Errors  [MaxParameters]float64
	Cost    float64 // χ², or the deviance
	Points  int     // that were fitted
	Skipped int     // points in the range that were not
	Status  Status
}

// Fitter fits curves, one at a time.
type Fitter struct {
	plan
	work workspace
	part workspace // some of work's points, for a guess
	scan scan
	// scattered says that the errors of the points are unknown.
	scattered bool
	// rounding is a cost that rounding alone explains.
	rounding    float64
	best, trial *state
}

// New returns a Fitter.
func New(o Options) (*Fitter, error) {
	p, err := o.plan()
	if err != nil {
		return nil, err
	}
	return &Fitter{plan: p, best: new(state), trial: new(state)}, nil
}

func (f *Fitter) check(c *Curve) error {
	switch {
	case len(c.X) != len(c.Y):
		return fmt.Errorf("there are %d values of x for %d of y", len(c.X), len(c.Y))
	case c.Errors != nil && len(c.Errors) != len(c.Y):
		return fmt.Errorf("there are %d errors for %d values of y", len(c.Errors), len(c.Y))
	case c.Exposures != nil && len(c.Exposures) != len(c.Y):
		return fmt.Errorf("there are %d exposures for %d values of y", len(c.Exposures), len(c.Y))
	case c.Start != nil && len(c.Start) != len(f.parameters):
		return fmt.Errorf("there are %d start values for the %d parameters of %s", len(c.Start), len(f.parameters), f.name)
	case c.Errors != nil && f.objective == Poisson:
		return fmt.Errorf("a %s fit takes no errors: the counts set them", Poisson)
	}
	return nil
}

// Fit fits a curve.
func (f *Fitter) Fit(c Curve) (Result, error) {
	if err := f.check(&c); err != nil {
		return Result{}, err
	}
	r := Result{Skipped: f.work.load(&c, f.within, f.objective)}
	photons, narrowed := f.photonRange(c.Start)
	if narrowed {
		f.work.unweighted = false // or the points would stay as they are
		r.Skipped = f.work.load(&c, photons, f.objective)
	}
	r.Points, f.scattered = f.work.points, c.Errors == nil && f.objective == ChiSquare
	switch {
	case r.Points < max(len(f.parameters)-bits.OnesCount(uint(f.fixed)), 1):
		r.Status = TooFewPoints
	case f.shape&^f.fixed != 0 && f.work.flat():
		r.Status = Flat
	default:
		f.begin(c.Start)
		r.Status = f.minimise(&r)
	}
	if mu := r.Values[scurveMu]; narrowed && r.Status.OK() && (mu < photons.Lo || mu > photons.Hi) {
		r.Status = Singular
	}
	if !r.Status.OK() {
		r.Cost = math.NaN()
		for k := range f.parameters {
			r.Values[k], r.Errors[k] = math.NaN(), math.NaN()
		}
	}
	return r, nil
}

// allowed returns the points among which the bounds let a peak or edge lie,
// since a taller one elsewhere would give the wrong start. Too few say nothing.
func (f *Fitter) allowed() *workspace {
	const fewest = 8
	w := &f.work
	if f.sigma < 0 {
		return w
	}
	mu := f.sigma - 1
	if f.lo[mu] <= w.x[0] && f.hi[mu] >= w.x[w.points-1] {
		return w
	}
	first, _ := slices.BinarySearch(w.x[:w.points], f.lo[mu])
	end, _ := slices.BinarySearch(w.x[:w.points], f.hi[mu])
	if end-first < fewest {
		return w
	}
	f.part = *w
	f.part.x, f.part.y, f.part.points = w.x[first:end], w.y[first:end], end-first
	return &f.part
}

// begin puts the start values into f.best.
func (f *Fitter) begin(own []float64) {
	p := &f.best.p
	*p = vector{}
	f.guess(f.allowed(), p)
	for k := range f.parameters {
		if own != nil && finite(own[k]) && !f.fixed.has(k) {
			p[k] = own[k]
		} else if finite(f.start[k]) {
			p[k] = f.start[k]
		}
		p[k] = min(max(p[k], f.lo[k]), f.hi[k])
	}
}

// Each fits a curve for each of so many pixels. It calls load to set up a
// pixel's Curve, from several threads at once. The Curve is that thread's last
// one, so load may reuse its storage.
func Each(ctx context.Context, pixels int, load func(pixel int, c *Curve), o Options) ([]Result, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	const share = 64 // pixels that a thread takes at a time
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	results := make([]Result, pixels)
	var taken atomic.Int64
	var workers parallel.Group
	for range min(parallel.AllThreads(o.Threads), pixels/share+1) {
		workers.Go(func() {
			fitter, err := New(o)
			var c Curve
			for err == nil && ctx.Err() == nil {
				end := int(taken.Add(share))
				for pixel := end - share; pixel < min(end, pixels) && err == nil; pixel++ {
					load(pixel, &c)
					results[pixel], err = fitter.Fit(c)
				}
				if end >= pixels {
					break
				}
			}
			if err != nil {
				stop(err)
			}
		})
	}
	workers.Wait()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return results, nil
}
