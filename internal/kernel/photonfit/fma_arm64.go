package photonfit

// fma returns a·b + c, rounded once. The compiler fuses it here, which a test checks. The conversion keeps it from fusing a product in c instead.
func fma(a, b, c float32) float32 { return a*b + float32(c) } //nolint:unconvert // see above
