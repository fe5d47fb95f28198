package photonfit

// Side is that of the larger window.
const Side = 5

type (
	line = [Side]float32
	grid = [Side]line
)

// window is some pixels. Photons stay off its border, so that it holds all their charge.
type window struct {
	side            int // 3 or Side
	lines           int // of the model, that may be reached
	values, weights grid
}

// inside keeps a position below the border's pixel.
const inside = 1.0 / 4096

// profile returns a photon's share in each column or row, and its derivative by the position.
func (w *window) profile(c *Cloud, at float32) (shares, slopes line) {
	var pixel float32 = 1
	for i := 2; i < w.side-1; i++ {
		if at >= float32(i) {
			pixel = float32(i)
		}
	}
	before, down := c.beyond(at - pixel)
	after, up := c.beyond(1 - (at - pixel))
	near, steep := [3]float32{before, 1 - before - after, after}, [3]float32{down, up - down, 0 - up}
	for i := 1; i < w.side-1; i++ {
		if w.side == 3 || pixel == float32(i) {
			for k := range near {
				shares[i-1+k], slopes[i-1+k] = near[k], steep[k]
			}
		}
	}
	return shares, slopes
}

func (w *window) dot(a, b *line) float32 {
	sum := mul(a[0], b[0])
	for i := 1; i < w.side; i++ {
		sum = fma(a[i], b[i], sum)
	}
	return sum
}

func (w *window) product(a, b *line) (p line) {
	for i := range w.side {
		p[i] = mul(a[i], b[i])
	}
	return p
}

// across sums each row of a grid, with a factor for each column.
func (w *window) across(g *grid, factors *line) (sums line) {
	for y := range w.side {
		sums[y] = w.dot(&g[y], factors)
	}
	return sums
}

func (w *window) subtract(from *grid, energy float32, inX, inY *line) {
	for y := range w.side {
		inRow := mul(energy, inY[y])
		for x := range w.side {
			from[y][x] = fms(inRow, inX[x], from[y][x])
		}
	}
}

// rest returns what some photons leave of the values.
func (w *window) rest(c *Cloud, photons []Photon) grid {
	rest := w.values
	for _, p := range photons {
		inX, _ := w.profile(c, p.X)
		inY, _ := w.profile(c, p.Y)
		w.subtract(&rest, p.Energy, &inX, &inY)
	}
	return rest
}

func (w *window) chiSquared(rest *grid) float32 {
	var rows line
	for y := range w.side {
		weighted := w.product(&rest[y], &w.weights[y])
		rows[y] = w.dot(&weighted, &rest[y])
	}
	sum := rows[0]
	for y := 1; y < w.side; y++ {
		sum += rows[y]
	}
	return sum
}

// cost says how badly some photons explain the window.
func (w *window) cost(m *Model, photons []Photon) float32 {
	rest := w.rest(&m.Cloud, photons)
	sum := w.chiSquared(&rest)
	for _, p := range photons {
		_, cost := m.likeliest(p.Energy, w.lines)
		sum += cost
	}
	return sum
}

// excess returns the largest χ² of a pixel beside a photon that holds more than is explained, and its middle.
func (w *window) excess(rest *grid, p Photon) (largest, atX, atY float32) {
	const beside = 2.0 // pixels
	atX, atY = p.X, p.Y
	for y := range w.side {
		var inRow, column float32
		for x := range w.side {
			dx, over := p.X-(float32(x)+0.5), most(rest[y][x], 0)
			if chi := mul(over*over, w.weights[y][x]); dx*dx <= beside*beside && chi > inRow {
				inRow, column = chi, float32(x)+0.5
			}
		}
		if dy := p.Y - (float32(y) + 0.5); dy*dy <= beside*beside && inRow > largest {
			largest, atX, atY = inRow, column, float32(y)+0.5
		}
	}
	return largest, atX, atY
}

func (w *window) confine(at float32) float32 { return least(most(at, 1), float32(w.side-1)-inside) }
