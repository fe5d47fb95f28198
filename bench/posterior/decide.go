package main

import (
	"cmp"
	"slices"
)

const (
	reach  = 0.25 // pixels, within which the score calls a photon placed
	border = 3    // pixels that the score leaves out
)

// A mark is a photon of one sample. At most one guess takes it.
type mark struct {
	at     point
	sample int
	taken  bool
}

type guess struct {
	at    point
	marks []*mark // at most one of each sample
}

// A board holds the marks of each pixel.
type board map[[2]int][]mark

func distance2(a, b point) float64 { return (a[0]-b[0])*(a[0]-b[0]) + (a[1]-b[1])*(a[1]-b[1]) }

// free lists the marks within radius that no guess has taken.
func (b board) free(at point, radius float64) (marks []*mark) {
	for y := int(at[1] - radius); y <= int(at[1]+radius); y++ {
		for x := int(at[0] - radius); x <= int(at[0]+radius); x++ {
			in := b[[2]int{x, y}]
			for i := range in {
				if !in[i].taken && distance2(in[i].at, at) < radius*radius {
					marks = append(marks, &in[i])
				}
			}
		}
	}
	return marks
}

// move frees the marks of g, and takes the nearest free one of each sample at its new place.
func (b board) move(g *guess, to func() point) {
	for _, m := range g.marks {
		m.taken = false
	}
	g.at, g.marks = to(), g.marks[:0]
	var nearest [samples]*mark
	for _, m := range b.free(g.at, reach) {
		if n := nearest[m.sample]; n == nil || distance2(m.at, g.at) < distance2(n.at, g.at) {
			nearest[m.sample] = m
		}
	}
	for _, m := range nearest {
		if m != nil {
			m.taken, g.marks = true, append(g.marks, m)
		}
	}
}

// best searches around start for the place that reaches a free mark in the most samples.
func (b board) best(start point) (at point, most int) {
	marks := b.free(start, 1)
	for try := 0; try < 48 && len(marks) > 0 && most < samples; try++ {
		next := point{at[0] + step(0.12), at[1] + step(0.12)}
		if try == 0 {
			next = start
		} else if try < 12 {
			next = marks[random.IntN(len(marks))].at
		}
		var seen [samples]bool
		count := 0
		for _, m := range marks {
			if distance2(m.at, next) < reach*reach && !seen[m.sample] {
				seen[m.sample] = true
				count++
			}
		}
		if count > most || try == 0 {
			at, most = next, count
		}
	}
	return at, most
}

// decide returns as many guesses as there are photons, so placed as to match the most of them in the samples.
func decide(drawn [][]point, side int) (places []point) {
	b := board{}
	for sample, photons := range drawn {
		for _, at := range photons {
			pixel := [2]int{int(at[0]), int(at[1])}
			b[pixel] = append(b[pixel], mark{at: at, sample: sample})
		}
	}
	var guesses []*guess
	for _, at := range drawn[0] {
		g := new(guess)
		b.move(g, func() point { return at })
		guesses = append(guesses, g)
	}
	for round := range 6 {
		if round == 3 {
			b.hedge(guesses, float64(side))
		}
		for _, g := range guesses {
			if len(g.marks) < samples {
				b.move(g, func() point { at, _ := b.best(g.at); return at })
			}
		}
	}
	for _, g := range guesses {
		places = append(places, g.at)
	}
	return places
}

// hedge moves the weakest guesses to other patches where a further guess would do better.
func (b board) hedge(guesses []*guess, side float64) {
	guesses = slices.DeleteFunc(slices.Clone(guesses), func(g *guess) bool {
		return min(g.at[0], g.at[1], side-g.at[0], side-g.at[1]) < border
	})
	slices.SortStableFunc(guesses, func(g, h *guess) int { return cmp.Compare(len(g.marks), len(h.marks)) })
	weakest := 0
	for _, g := range guesses {
		if at, count := b.best(g.at); count > len(guesses[weakest].marks) {
			b.move(guesses[weakest], func() point { return at })
			weakest++
		}
	}
}
