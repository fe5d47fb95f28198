package events

import "slices"

// candidate is a pixel above a threshold.
type candidate struct {
	at    uint32 // in row-major order
	seed  bool
	value float64
}

// result is the storage of one frame's events.
type result struct {
	events []Event
	pixels []Pixel
}

// labeller joins the candidates of a frame into events, by union and find. Its
// work grows with their number, not with the frame.
type labeller struct {
	cols    uint32
	corners bool

	candidates []candidate // in row-major order
	// parent is an earlier candidate of the same set, or the candidate itself if
	// it is the set's first.
	parent []int32
	sets   []set // by their first candidate
}

type set struct {
	size   int32
	event  int32
	seeded bool
}

func (l *labeller) label(into *result) {
	l.connect()
	l.sets = slices.Grow(l.sets[:0], len(l.parent))[:len(l.parent)]
	clear(l.sets)
	for i, c := range l.candidates {
		// The parent came earlier, and so already points at the first.
		l.parent[i] = l.parent[l.parent[i]]
		s := &l.sets[l.parent[i]]
		s.size++
		s.seeded = s.seeded || c.seed
	}

	into.events, into.pixels = into.events[:0], slices.Grow(into.pixels[:0], len(l.candidates))
	free := into.pixels[:len(l.candidates)]
	for i, c := range l.candidates {
		s := &l.sets[l.parent[i]]
		if !s.seeded {
			continue
		}
		if int(l.parent[i]) == i {
			s.event = int32(len(into.events))
			into.events, free = append(into.events, Event{Pixels: free[:0:s.size]}), free[s.size:]
		}
		e := &into.events[s.event]
		e.Pixels = append(e.Pixels, Pixel{c.at % l.cols, c.at / l.cols, c.value})
	}
	for i := range into.events {
		into.events[i].measure()
	}
}

// connect joins each candidate with those that it touches to its left and above.
func (l *labeller) connect() {
	l.parent = l.parent[:0]
	above := 0 // the first candidate that may touch this one from the row above
	for i, c := range l.candidates {
		l.parent = append(l.parent, int32(i))
		x := c.at % l.cols
		if x > 0 && i > 0 && l.candidates[i-1].at == c.at-1 {
			l.join(i-1, i)
		}
		if c.at < l.cols {
			continue
		}
		first, last := c.at-l.cols, c.at-l.cols
		if l.corners {
			first, last = first-min(x, 1), last+min(l.cols-1-x, 1)
		}
		for l.candidates[above].at < first {
			above++
		}
		for j := above; l.candidates[j].at <= last; j++ {
			l.join(j, i)
		}
	}
}

func (l *labeller) join(i, j int) {
	a, b := l.first(int32(i)), l.first(int32(j))
	l.parent[max(a, b)] = min(a, b)
}

func (l *labeller) first(i int32) int32 {
	for l.parent[i] != i {
		l.parent[i] = l.parent[l.parent[i]]
		i = l.parent[i]
	}
	return i
}

// measure fills in all but Pixels. Its conversions keep the compiler from
// fusing a product with a sum, which only some machines would do.
func (e *Event) measure() {
	origin := e.Pixels[0]
	for _, p := range e.Pixels {
		e.Energy += p.Value
		e.X += float64(p.Value * (float64(p.X) - float64(origin.X)))
		e.Y += float64(p.Value * (float64(p.Y) - float64(origin.Y)))
		if p.Value > e.Max.Value {
			e.Max = p
		}
	}
	e.X, e.Y = float64(origin.X)+0.5+e.X/e.Energy, float64(origin.Y)+0.5+e.Y/e.Energy
}
