package resolve

import "slices"

// Patches finds which records share a patch. The zero Patches is ready.
type Patches struct {
	shared  []int32 // the records that are not lone
	parents []int32 // by record
	sizes   []int
}

// Sizes returns how many photons the patch of each of a frame's records holds. It is valid until the next call.
func (p *Patches) Sizes(records []Record) []int {
	p.shared, p.parents, p.sizes = p.shared[:0], slices.Grow(p.parents[:0], len(records))[:len(records)], slices.Grow(p.sizes[:0], len(records))[:len(records)]
	for i := range records {
		if p.parents[i], p.sizes[i] = int32(i), int(records[i].Copies); !records[i].Lone() {
			p.shared = append(p.shared, int32(i))
		}
	}
	// The ranks have moved the photons a little since they were found to be within Reach.
	const reach = Reach<<PositionBits + 1<<PositionBits/16
	order := func(i int32) int64 { return int64(records[i].Y>>PositionBits)<<32 + int64(records[i].X>>PositionBits) }
	var from [Reach + 1]int // the first that may be within reach, in this row and in each above it
	for end, i := range p.shared {
		for up := range from {
			above := order(i) - int64(up)<<32
			for order(p.shared[from[up]]) < above-Reach {
				from[up]++
			}
			for _, k := range p.shared[from[up]:end] {
				if order(k) > above+Reach {
					break
				}
				if dx, dy := records[i].X-records[k].X, records[i].Y-records[k].Y; max(dx, -dx, dy, -dy) < reach {
					p.join(i, k)
				}
			}
		}
	}
	for _, i := range p.shared {
		p.sizes[i] = max(p.sizes[p.root(i)], 2) // the other may be off the sensor
	}
	return p.sizes
}

func (p *Patches) root(i int32) int32 {
	for p.parents[i] != i {
		p.parents[i] = p.parents[p.parents[i]]
		i = p.parents[i]
	}
	return i
}

func (p *Patches) join(i, k int32) {
	if i, k = p.root(i), p.root(k); i != k {
		p.parents[i], p.sizes[k] = k, p.sizes[k]+p.sizes[i]
	}
}
