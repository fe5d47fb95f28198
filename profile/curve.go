package profile

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
)

// Curve is the course of a line or an edge. Along x, it is the polynomial y = Σ Coefficients[k]·(x − Middle)^k,
// and along y the same with x and y swapped.
type Curve struct {
	Sensor       frame.Shape `json:"sensor"`
	Along        string      `json:"along"` // "x" or "y"
	Middle       float64     `json:"middle"`
	Coefficients []float64   `json:"coefficients"`
	// From and To are how far along its axis the feature was seen.
	From float64 `json:"from"`
	To   float64 `json:"to"`
	// Sigma is that of the Gaussian with which the feature was followed. It sets the default width of the bins.
	Sigma float64 `json:"sigma"`

	// These are at the Middle. The tilt is in degrees from the axis, and the curvature is 1 over the radius.
	Tilt           float64 `json:"tilt"`
	TiltError      float64 `json:"tilt_error"`
	Curvature      float64 `json:"curvature"`
	CurvatureError float64 `json:"curvature_error"`
}

const (
	mostTerms  = 5 // of a curve
	leastSigma = 0.01
)

// Check refuses a Curve from a file that cannot be one.
func (c *Curve) Check() error {
	const far = 1e6
	wild := func(value float64) bool { return !(math.Abs(value) <= far) }
	switch err := c.Sensor.Check(); {
	case err != nil:
		return fmt.Errorf("the curve's sensor: %w", err)
	case c.Along != "x" && c.Along != "y":
		return fmt.Errorf("a curve runs along x or y, not %q", c.Along)
	case len(c.Coefficients) == 0 || len(c.Coefficients) > mostTerms:
		return fmt.Errorf("a curve has from 1 to %d coefficients, not %d", mostTerms, len(c.Coefficients))
	case slices.ContainsFunc(c.Coefficients, wild) || wild(c.Middle) || wild(c.From) || wild(c.To):
		return errors.New("the curve lies far from any sensor")
	case c.Sigma < leastSigma/1000 || wild(c.Sigma):
		return fmt.Errorf("a curve cannot have a sigma of %v", c.Sigma)
	}
	return nil
}

// At returns where the curve lies across its axis, at a place along it.
func (c *Curve) At(along float64) float64 { return polynomial(c.Coefficients, along-c.Middle) }

func polynomial(coefficients []float64, x float64) (sum float64) {
	for k := len(coefficients) - 1; k >= 0; k-- {
		sum = float64(sum*x) + coefficients[k]
	}
	return sum
}

// cosine turns a distance across the axis into one across the feature. It is one number for the whole curve,
// since a spectrometer's lines are copies of each other that are shifted across the axis.
func (c *Curve) cosine() float64 {
	centre := (c.From + c.To) / 2
	return 1 / math.Hypot(1, c.At(centre+0.5)-c.At(centre-0.5))
}

// axes says which of x and y runs along a feature, as u. The other is v.
type axes struct{ alongY bool }

func (c *Curve) axes() axes { return axes{c.Along == "y"} }

// turn takes x and y to u and v, and back.
func (a axes) turn(x, y float64) (u, v float64) {
	if a.alongY {
		return y, x
	}
	return x, y
}

// sides returns the sensor's size along u and v.
func (a axes) sides(sensor frame.Shape) (length, breadth int) {
	if a.alongY {
		return sensor.Rows, sensor.Cols
	}
	return sensor.Cols, sensor.Rows
}

func (a axes) pixel(sensor frame.Shape, u, v int) int {
	if a.alongY {
		return u*sensor.Cols + v
	}
	return v*sensor.Cols + u
}
