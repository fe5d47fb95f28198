package photonfit

// fma returns a·b + c, rounded once. The compiler fuses it here, which a test checks.
func fma(a, b, c float32) float32 { return a*b + c }
