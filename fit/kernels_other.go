//go:build !amd64 || noasm

package fit

func bell(g, gz, gzz, x []float64, mu, scale float64) { bellGo(g, gz, gzz, x, mu, scale) }
func step(f, fz, g, x []float64, mu, scale float64)   { stepGo(f, fz, g, x, mu, scale) }
func combine(out []float64, terms ...term)            { combineGo(out, terms) }
func dots(out *[4]float64, w, a, block []float64)     { dotsGo(out, w, a, block) }
func triangle(out, w, block []float64)                { triangleGo(out, w, block) }
