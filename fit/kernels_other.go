//go:build !amd64 || noasm

package fit

func bell(g, gz, gzz, x []float64, mu, scale, slope float64) { bellGo(g, gz, gzz, x, mu, scale, slope) }
func step(f, fz, g, x []float64, mu, scale float64)          { stepGo(f, fz, g, x, mu, scale) }
func mix(out, u, v []float64, a, b float64)                  { mixGo(out, u, v, a, b) }
func extent(out *[2][lanes]float64, v []float64)             { extentGo(out, v) }
func dots(out *[4]float64, w, a, block []float64)            { dotsGo(out, w, a, block) }
func triangle(out, w, block []float64)                       { triangleGo(out, w, block) }
