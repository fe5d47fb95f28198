//go:build !arm64

package photonfit

import "math"

// fma returns a·b + c, rounded once. The product is exact in float64. Rounding the sum twice goes wrong
// only if the first rounding lands midway between two float32, so such a sum is moved towards the true one.
func fma(a, b, c float32) float32 {
	product := float64(float64(a) * float64(b))
	sum := product + float64(c)
	if bits := math.Float64bits(sum); bits<<36 == 0 {
		part := sum - product
		if lost := (product - (sum - part)) + (float64(c) - part); lost > 0 || lost < 0 {
			sum = math.Nextafter(sum, math.Copysign(math.Inf(1), lost))
		}
	}
	return float32(sum)
}
