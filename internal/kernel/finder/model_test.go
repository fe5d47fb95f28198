package finder

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
)

// outcome is all that a back end gives, without the room for headers.
type outcome struct {
	records [][]byte // by frame
	counts  []Counts
	state   State
}

// model applies the rule pixel by pixel to whole frames, with none of the back
// ends' lines, bands, tiles or bit planes.
func model(scene scene) outcome {
	rule, start := scene.rule, scene.start
	n, k := rule.Shape.Pixels(), rule.factors()
	s := State{Base: slices.Clone(start.Base), Offset: slices.Clone(start.Offset), Variance: slices.Clone(start.Variance), Gate: start.Gate, Hits: make([]uint32, n)}
	gate := s.Variance
	if s.Gate != nil {
		gate = s.Gate
	}
	var out outcome
	updated := make([]bool, n)
	for raw := range slices.Chunk(scene.pixels, n) {
		var counts Counts
		var records []byte
		v, present := make([]float32, n), make([]bool, n)
		for i, r := range raw {
			value, missing, unusable := float32(r), r == frame.Absent, r > rule.Largest
			if rule.Step != 0 {
				value = scene.floats[len(out.counts)*n+i]
				missing = !(max(value, -value) <= 1e12)
				unusable = missing
			}
			if missing {
				counts.Missing++
			}
			if unusable {
				counts.Unusable++
			} else if !math.IsNaN(float64(s.Base[i])) {
				present[i], v[i] = true, value-s.Base[i]-s.Offset[i]
			}
		}
		removeMedians(rule, v, present)

		for i := range n {
			if !present[i] {
				continue
			}
			x, y := i%rule.Shape.Cols, i/rule.Shape.Cols
			cells, sum := windowAt(rule, v, x, y)
			peak := slices.Max(cells)
			beyond := func(value float32) bool { return value > 0 && value*value > k[sigma2]*gate[i] }
			switch {
			case beyond(-v[i]):
			case beyond(peak) || beyond(sum*k[inverseSize]):
				if v[i] == peak {
					records = appendRecord(records, rule, x, y, cells)
					s.Hits[i]++
					counts.Clusters++
				}
			default:
				step := float32(k[weight] * v[i])
				s.Offset[i] += step
				s.Variance[i] = max(k[keep]*(s.Variance[i]+float32(step*v[i])), k[leastVariance])
				updated[i] = true
				counts.Updated++
			}
		}
		if (len(out.counts)+1)%rule.Period == 0 {
			for i := range n {
				if !present[i] || updated[i] {
					continue
				}
				counts.Stale++
				if rule.Recover {
					whole := float32(math.Trunc(float64(v[i])))
					s.Base[i], s.Offset[i] = s.Base[i]+whole, s.Offset[i]+(v[i]-whole)
				}
			}
			clear(updated)
		}
		out.records, out.counts = append(out.records, records), append(out.counts, counts)
	}
	out.state = s
	return out
}

func windowAt(rule Rule, v []float32, x, y int) (cells []float32, sum float32) {
	cells = make([]float32, rule.Size*rule.Size)
	var columns, column [9]float32
	for dx := range rule.Size {
		for dy := range rule.Size {
			if cx, cy := x+dx-rule.radius(), y+dy-rule.radius(); cx >= 0 && cx < rule.Shape.Cols && cy >= 0 && cy < rule.Shape.Rows {
				cells[dy*rule.Size+dx] = v[cy*rule.Shape.Cols+cx]
			}
			column[dy] = cells[dy*rule.Size+dx]
		}
		columns[dx] = windowSum(column[:rule.Size])
	}
	return cells, windowSum(columns[:rule.Size])
}

func appendRecord(records []byte, rule Rule, x, y int, cells []float32) []byte {
	records = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(records, uint16(x)), uint16(y))
	for _, cell := range cells {
		word := math.Float32bits(cell)
		if !rule.Float || cell == 0 {
			word = uint32(int32(math.Round(float64(cell))))
		}
		records = binary.LittleEndian.AppendUint32(records, word)
	}
	return records
}

func removeMedians(rule Rule, v []float32, present []bool) {
	if rule.Group.Rows == 0 {
		return
	}
	groups := map[[2]int][]int{}
	for i := range v {
		if key := [2]int{i / rule.Shape.Cols / rule.Group.Rows, i % rule.Shape.Cols / rule.Group.Cols}; present[i] {
			groups[key] = append(groups[key], i)
		}
	}
	for _, members := range groups {
		if len(members) < 8 {
			continue
		}
		var quarters []int
		for _, i := range members {
			quarters = append(quarters, min(max(int(math.RoundToEven(4*float64(v[i]))), -32766), 32766))
		}
		slices.Sort(quarters)
		for _, i := range members {
			v[i] -= float32(quarters[(len(quarters)-1)/2]) / 4
		}
	}
}
