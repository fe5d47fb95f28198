package fit

import (
	"fmt"
	"slices"
	"strings"
)

// Model names a function of x. The models, their parameters and the order of
// those are aare's. With G = exp(-(x-mu)²/2σ²) and F = ½·erfc((x-mu)/√2σ):
type Model string

// The models.
const (
	Pol1                  Model = "Pol1"                  // p0 + p1·x
	Pol2                  Model = "Pol2"                  // p0 + p1·x + p2·x²
	Gaussian              Model = "Gaussian"              // A·G
	GaussianErfcPlateau   Model = "GaussianErfcPlateau"   // A·G + S·F
	GaussianChargeSharing Model = "GaussianChargeSharing" // p0 - p1·x + N·(G + C·F)
	// GaussianChargeSharingKb adds the same peak at kb_mean·mu, times kb_frac.
	GaussianChargeSharingKb Model = "GaussianChargeSharingKb"
	RisingScurve            Model = "RisingScurve"  // p0 + p1·x + (1-F)·(A + C·(x-mu))
	FallingScurve           Model = "FallingScurve" // p0 + p1·x + F·(A + C·(x-mu))
)

// MaxParameters is the most parameters of any model.
const MaxParameters = 8

// vector holds a number for each parameter.
type vector = [MaxParameters]float64

// definition is all that the solver knows of a model.
type definition struct {
	name       Model
	parameters []string
	// evaluate fills in the value and its derivative by each parameter.
	evaluate func(w *workspace, p *vector)
	// guess estimates the parameters from the points.
	guess func(w *workspace, p *vector)
	// settle says that the guess of the heights is rough, so that they are best fitted first.
	settle bool
}

var (
	sharingParameters = []string{"p0", "p1", "mu", "sigma", "N", "C", "kb_mean", "kb_frac"}
	scurveParameters  = []string{"p0", "p1", "mu", "sigma", "A", "C"}
	definitions       = []definition{
		{Pol1, []string{"p0", "p1"}, pol1, guessLevel, false},
		{Pol2, []string{"p0", "p1", "p2"}, pol2, guessLevel, false},
		{Gaussian, []string{"A", "mu", "sigma"}, gaussian, guessGaussian, false},
		{GaussianErfcPlateau, []string{"A", "S", "mu", "sigma"}, plateau, guessPlateau, true},
		{GaussianChargeSharing, sharingParameters[:6], sharing, guessSharing, true},
		{GaussianChargeSharingKb, sharingParameters, sharingKb, guessSharingKb, true},
		{RisingScurve, scurveParameters, scurve(rising), guessScurve(rising), true},
		{FallingScurve, scurveParameters, scurve(falling), guessScurve(falling), true},
	}
)

// ParseModel returns the model of a name, whatever its case, hyphens and underscores.
func ParseModel(name string) (Model, error) {
	var names []string
	for _, d := range definitions {
		if strings.EqualFold(strings.NewReplacer("-", "", "_", "").Replace(name), string(d.name)) {
			return d.name, nil
		}
		names = append(names, string(d.name))
	}
	return "", fmt.Errorf("there is no model %q; the models are %s", name, strings.Join(names, ", "))
}

func (m Model) definition() *definition {
	for i := range definitions {
		if definitions[i].name == m {
			return &definitions[i]
		}
	}
	panic(fmt.Sprintf("fit: there is no model %q", string(m)))
}

// Parameters returns the names of the model's parameters, in order. Like
// Evaluate, it panics for a Model that is not one of the constants.
func (m Model) Parameters() []string { return slices.Clone(m.definition().parameters) }

// Evaluate returns the model's value at each x.
func (m Model) Evaluate(x []float64, parameters [MaxParameters]float64) []float64 {
	if len(x) == 0 {
		return nil
	}
	var w workspace
	w.reserve(len(x))
	w.layOut(copy(w.x, x))
	m.definition().evaluate(&w, &parameters)
	return slices.Clone(w.value[:len(x)])
}

func pol1(w *workspace, p *vector) {
	combine(w.value, term{p[0], w.one}, term{p[1], w.x})
	copy(w.column(0), w.one)
	copy(w.column(1), w.x)
}

func pol2(w *workspace, p *vector) {
	pol1(w, p)
	squares := w.column(2)
	for i, x := range w.x {
		squares[i] = x * x
	}
	combine(w.value, term{1, w.value}, term{p[2], squares})
}

func gaussian(w *workspace, p *vector) {
	height, scale, g := p[0], 1/p[2], w.column(0)
	bell(g, w.column(1), w.column(2), w.x, p[1], scale, height*scale)
	combine(w.value, term{height, g})
}

// density is the slope of F at its middle: -dF/dz = density·G.
const density = 0.3989422804014327

func plateau(w *workspace, p *vector) {
	height, level, scale := p[0], p[1], 1/p[3]
	e := w.edge(0, p[2], scale)
	combine(w.value, term{height, e.g}, term{level, e.f})
	copy(w.column(0), e.g)
	copy(w.column(1), e.f)
	combine(w.column(2), term{height * scale, e.gz}, term{level * density * scale, e.g})
	combine(w.column(3), term{height * scale, e.gzz}, term{level * density * scale, e.gz})
}

func sharing(w *workspace, p *vector) {
	height, share, scale := p[4], p[5], 1/p[3]
	e := w.edge(0, p[2], scale)
	copy(w.column(0), w.one)
	combine(w.column(1), term{-1, w.x})
	combine(w.column(2), term{height * scale, e.gz}, term{height * share * density * scale, e.g})
	combine(w.column(3), term{height * scale, e.gzz}, term{height * share * density * scale, e.gz})
	combine(w.column(4), term{1, e.g}, term{share, e.f})
	combine(w.column(5), term{height, e.f})
	combine(w.value, term{p[0], w.one}, term{-p[1], w.x}, term{height, w.column(4)})
}

func sharingKb(w *workspace, p *vector) {
	sharing(w, p)
	mu, height, share, ratio, fraction, scale := p[2], p[4], p[5], p[6], p[7], 1/p[3]
	e := w.edge(1, ratio*mu, scale)
	slope := height * fraction * scale
	add := func(to []float64, t term) { combine(to, term{1, to}, t) }

	combine(w.column(6), term{slope, e.gz}, term{slope * share * density, e.g})
	add(w.column(2), term{ratio, w.column(6)})
	combine(w.column(6), term{mu, w.column(6)})
	add(w.column(3), term{slope, e.gzz})
	add(w.column(3), term{slope * share * density, e.gz})
	combine(w.column(7), term{1, e.g}, term{share, e.f})
	add(w.column(4), term{fraction, w.column(7)})
	add(w.column(5), term{height * fraction, e.f})
	combine(w.column(7), term{height, w.column(7)})
	add(w.value, term{fraction, w.column(7)})
}

// The directions of an S-curve are the signs of z.
const (
	falling = 1
	rising  = -1
)

func scurve(direction float64) func(*workspace, *vector) {
	return func(w *workspace, p *vector) {
		sigma, height, slope, scale := p[3], p[4], p[5], direction/p[3]
		e := w.edge(0, p[2], scale)
		pol1(w, p)
		combine(w.column(2), term{height * density * scale, e.g}, term{slope * density, e.gz}, term{-slope, e.f})
		combine(w.column(3), term{height * density / sigma, e.gz}, term{slope * density * direction, e.gzz})
		copy(w.column(4), e.f)
		combine(w.column(5), term{sigma * direction, e.fz})
		combine(w.value, term{1, w.value}, term{height, e.f}, term{slope, w.column(5)})
	}
}
