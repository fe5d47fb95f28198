// Posterior is the Bayes estimator of the photons in one frame, for pileup_bound.py.
//
// It reads a scene as JSON, and samples the posterior with a Metropolis chain that starts at the
// true photons. For each length of chain it prints the best guesses, and some of the samples.
package main

import (
	"encoding/json"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"slices"
)

const (
	tile    = 2.5 // pixels; photons in one tile move in pairs
	pad     = 2   // pixels around the frame, which catch charge and say nothing
	samples = 512 // for each length of chain
	printed = 16  // of those samples
)

var random = rand.New(rand.NewPCG(1, 2))

type point = [2]float64

type scene struct {
	Side            int          // of the frame, without the padding
	Value, Variance []float64    // of each padded pixel, in keV and keV²
	Cloud, Spread   float64      // Spread is that of the gains, and 0 if they are known
	Lines           []line       // of the spectrum
	Photons         [][5]float64 // x, y, line, depth, and the Fano noise in units of its σ
	Sweeps          []int        // lengths of chain: rising multiples of 2*samples

	photons      []photon
	mean, change []float64 // of each pixel's charge
}

// A line has an absorption length, the σ of its Fano noise, and the log density of its photons at depth 0.
type line struct{ KeV, Length, Fano, Prior float64 }

type photon struct {
	at          point
	line        int
	depth, fano float64

	// The rest follows from the above.
	eta    point         // the position, warped so that the pixels' shares are nearly linear in it
	volume float64       // log |d at / d eta|
	prior  float64       // log density
	share  [2][3]float64 // of the three columns and rows
}

var erfs = func() (table [2050]float64) {
	for i := range table {
		table[i] = math.Erf(float64(i)/256 - 4)
	}
	return table
}()

// erf is math.Erf to within 2e-6, and faster.
func erf(x float64) float64 {
	x = (min(max(x, -4), 4) + 4) * 256
	i := int(x)
	return erfs[i] + (x-float64(i))*(erfs[i+1]-erfs[i])
}

// settle completes p from its position or, if fromEta, from its eta.
func (s *scene) settle(p *photon, fromEta bool) {
	width := math.Sqrt2 * s.Cloud * math.Sqrt(max(1-p.depth, 0.02))
	warp := max(width, 0.25)
	span := 2 * math.Erf(0.5/warp)
	p.volume = 2 * math.Log(warp*span)
	for axis := range 2 {
		if fromEta {
			edge := math.Round(p.eta[axis])
			p.at[axis] = edge + warp*math.Erfinv((p.eta[axis]-edge)*span)
		}
		edge := math.Round(p.at[axis])
		z := (p.at[axis] - edge) / warp
		if !fromEta {
			p.eta[axis] = edge + math.Erf(z)/span
		}
		p.volume += z * z
		below := -1.0
		for i := range 4 {
			sum := erf((math.Floor(p.at[axis]) + float64(i-1) - p.at[axis]) / width)
			if i > 0 {
				p.share[axis][i-1] = (sum - below) / 2
			}
			below = sum
		}
	}
	l := &s.Lines[p.line]
	p.prior = l.Prior - p.depth/l.Length - p.fano*p.fano/2
}

// deposit adds sign times the charge of p to pixels.
func (s *scene) deposit(pixels []float64, p *photon, sign float64) {
	l, stride := &s.Lines[p.line], s.Side+2*pad
	charge := sign * (l.KeV + l.Fano*p.fano)
	first := (int(p.at[1]+pad)-1)*stride + int(p.at[0]+pad) - 1
	for y, row := range p.share[1] {
		for x, column := range p.share[0] {
			pixels[first+y*stride+x] += charge * row * column
		}
	}
}

// try accepts or refuses next in place of old. A photon may not leave the tile at corner, so that
// every move can be undone. The unknown gains are integrated out: they add to the variance.
func (s *scene) try(old []*photon, next []photon, fromEta bool, corner point) {
	odds, low, high := 0.0, [2]int{math.MaxInt, math.MaxInt}, [2]int{}
	for i := range next {
		p := &next[i]
		if p.depth < 0 || p.depth > 1 {
			return
		}
		s.settle(p, fromEta)
		for axis, at := range p.at {
			if at < max(corner[axis], -1) || at >= min(corner[axis]+tile, float64(s.Side+1)) {
				return
			}
			from, to := int(old[i].at[axis]+pad), int(at+pad)
			low[axis], high[axis] = min(low[axis], from-1, to-1), max(high[axis], from+1, to+1)
		}
		odds += p.prior - old[i].prior
		if fromEta {
			odds += p.volume - old[i].volume
		}
	}
	for i := range next {
		s.deposit(s.change, old[i], -1)
		s.deposit(s.change, &next[i], 1)
	}
	ratio, stride := 1.0, s.Side+2*pad
	for y := low[1]; y <= high[1]; y++ {
		for i := y*stride + low[0]; i <= y*stride+high[0]; i++ {
			m0, m1 := s.mean[i], s.mean[i]+s.change[i]
			w0, w1 := 1/(s.Variance[i]+s.Spread*s.Spread*m0*m0), s.Variance[i]+s.Spread*s.Spread*m1*m1
			r0, r1 := s.Value[i]-m0, s.Value[i]-m1
			odds += (r0*r0*w0 - r1*r1/w1) / 2
			ratio *= w0 * w1
			s.change[i] = 0
		}
	}
	if odds-math.Log(ratio)/2 > -random.ExpFloat64() {
		for i := range next {
			s.deposit(s.mean, old[i], -1)
			s.deposit(s.mean, &next[i], 1)
			*old[i] = next[i]
		}
	}
}

// step is a normal deviate, on a random scale of up to most.
func step(most float64) float64 {
	return most * random.NormFloat64() / float64(int(1)<<random.IntN(4))
}

func (s *scene) moveOne(old *photon, corner point) {
	p, move := *old, random.IntN(5)
	switch move {
	case 0, 1:
		p.at[move] += step(0.25)
	case 2:
		p.depth += step(0.6)
	case 3:
		p.line, p.fano = random.IntN(len(s.Lines)), p.fano+step(2)
	case 4: // a narrow cloud may be anywhere in its pixel
		p.at = point{math.Floor(p.at[0]) + random.Float64(), math.Floor(p.at[1]) + random.Float64()}
		p.depth += step(0.3)
	}
	s.try([]*photon{old}, []photon{p}, move == 2, corner)
}

// moveTwo proposes moves that keep the pair's centroid.
func (s *scene) moveTwo(first, second *photon, corner point) {
	a, b, axis, move := *first, *second, random.IntN(2), random.IntN(10)
	mirror := func(axis int, by float64) { a.eta[axis], b.eta[axis] = a.eta[axis]+by, b.eta[axis]-by }
	switch move {
	case 0:
		a.eta[axis], b.eta[axis] = b.eta[axis], a.eta[axis]
	case 1:
		a.line, b.line = b.line, a.line
		mirror(axis, step(0.05))
	case 2:
		a.depth, b.depth = b.depth, a.depth
	case 3, 4:
		mirror(axis, step(0.3))
	case 5:
		mirror(0, step(0.3))
		mirror(1, step(0.3))
	case 6, 7: // along the curved valley: four pixels show only the product of the two separations
		stretch := math.Exp(step(1))
		mirror(0, (a.eta[0]-b.eta[0])*(stretch-1)/2)
		mirror(1, (a.eta[1]-b.eta[1])*(1/stretch-1)/2)
	case 8: // a wider pair of narrower clouds
		by := step(0.4)
		a.depth, b.depth = a.depth+by, b.depth+by*random.Float64()
		mirror(axis, step(0.15))
	case 9:
		by := step(0.3)
		a.at[axis], b.at[axis] = a.at[axis]+by, b.at[axis]-by
	}
	s.try([]*photon{first, second}, []photon{a, b}, move != 9, corner)
}

// sweep lays tiles at a random offset, and spends most of its moves on the crowded ones.
func (s *scene) sweep(tiles map[point][]*photon) {
	clear(tiles)
	offset := point{tile * random.Float64(), tile * random.Float64()}
	var corners []point
	for i := range s.photons {
		var corner point
		for axis, at := range s.photons[i].at {
			corner[axis] = offset[axis] + tile*math.Floor((at-offset[axis])/tile)
		}
		if tiles[corner] == nil {
			corners = append(corners, corner)
		}
		tiles[corner] = append(tiles[corner], &s.photons[i])
	}
	for _, corner := range corners {
		in := tiles[corner]
		for range 3 {
			s.moveOne(in[random.IntN(len(in))], corner)
		}
		for range 5 * len(in) * (len(in) - 1) {
			if i, j := random.IntN(len(in)), random.IntN(len(in)-1); random.IntN(3) == 0 {
				s.moveOne(in[i], corner)
			} else {
				s.moveTwo(in[i], in[(i+1+j)%len(in)], corner)
			}
		}
	}
}

func main() {
	var s scene
	if err := json.NewDecoder(os.Stdin).Decode(&s); err != nil {
		log.Fatal(err)
	}
	s.mean, s.change = make([]float64, len(s.Value)), make([]float64, len(s.Value))
	for _, row := range s.Photons {
		p := photon{at: point{row[0], row[1]}, line: int(row[2]), depth: row[3], fano: row[4]}
		s.settle(&p, false)
		s.deposit(s.mean, &p, 1)
		s.photons = append(s.photons, p)
	}
	misfit := 0.0
	for i, m := range s.mean {
		residual := s.Value[i] - m
		misfit += residual * residual / (s.Variance[i] + s.Spread*s.Spread*m*m) / float64(s.Side*s.Side)
	}
	if misfit > 1+8/float64(s.Side) {
		log.Fatalf("the true photons leave a χ² of %.2f a pixel: this is not the sensor's model", misfit)
	}
	tiles, done := map[point][]*photon{}, 0
	for _, sweeps := range s.Sweeps {
		var drawn [][]point
		for ; done < sweeps; done++ {
			s.sweep(tiles)
			if done >= sweeps/2 && done%(sweeps/2/samples) == 0 {
				places := make([]point, len(s.photons))
				for i := range places {
					places[i] = s.photons[i].at
				}
				drawn = append(drawn, places)
			}
		}
		sets := [][]point{decide(drawn, s.Side)}
		for some := range slices.Chunk(drawn, samples/printed) {
			sets = append(sets, some[len(some)/2])
		}
		if err := json.NewEncoder(os.Stdout).Encode(sets); err != nil {
			log.Fatal(err)
		}
	}
}
