package commonmode

import (
	"context"
	"image"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/parallel"
)

// Seek returns the tiling whose groups share their noise, which may be the whole frame, and σ
// of what they share in units of the rest. Residuals are frames of values less their pedestal,
// in units well below the noise.
//
// A tiling scores the variance that its groups' means explain, less twice what
// they would explain of pure noise (Mallows' Cp). So the best one leaves the least
// of the common mode, counting the error that its own means add.
func Seek(info frame.Info, residuals [][]int16) (Tiling, float64) {
	s := search{info: info}
	for _, one := range residuals {
		s.add(one)
	}
	best := s.try(s.best())
	noise := (s.squares - best.explained) / max(1, s.values-best.groups)
	return best.Tiling, math.Sqrt(max(best.explained-float64(noise*best.groups), 0) / s.values / noise)
}

type search struct {
	info    frame.Info
	tables  [][]corner // for each frame, the sums above and left of each corner of a pixel
	squares float64
	values  float64
}

// corner's sums may wrap, since only their differences count.
type corner struct{ sum, count int32 }

// Absent marks a residual that holds a photon, or no value.
const Absent = absentKey

func (s *search) add(residuals []int16) {
	cols := s.info.Shape.Cols
	table := make([]corner, (s.info.Shape.Rows+1)*(cols+1))
	var squares, values int64
	for y := range s.info.Shape.Rows {
		var row corner
		above, below := table[y*(cols+1)+1:], table[(y+1)*(cols+1)+1:]
		for x, r := range residuals[y*cols:][:cols] {
			if r != Absent {
				row, squares = corner{row.sum + int32(r), row.count + 1}, squares+int64(r)*int64(r)
			}
			below[x] = corner{above[x].sum + row.sum, above[x].count + row.count}
		}
		values += int64(row.count)
	}
	s.tables, s.squares, s.values = append(s.tables, table), s.squares+float64(squares), s.values+float64(values)
}

type candidate struct {
	Tiling
	explained, groups float64 // over all frames
}

func (s *search) try(t Tiling) candidate {
	c, width := candidate{Tiling: t}, s.info.Shape.Cols+1
	tops, lefts := t.Edges(s.info.Shape)
	for _, table := range s.tables {
		for i, bottom := range tops[1:] {
			var before corner
			above, below := table[tops[i]*width:], table[bottom*width:]
			for _, right := range lefts[1:] {
				through := corner{below[right].sum - above[right].sum, below[right].count - above[right].count}
				if sum, count := float64(through.sum-before.sum), through.count-before.count; count > 0 {
					c.explained, c.groups = c.explained+sum*sum/float64(count), c.groups+1
				}
				before = through
			}
		}
	}
	return c
}

// lead is by how many groups' worth of noise in each frame a tiling has to beat
// one with fewer groups, or the detector's own. Among hundreds, one would do so by chance.
const lead = 8

func (s *search) best() Tiling {
	shape, roi, tried := s.info.Shape, s.info.Geometry.ROI.Min, map[Tiling]bool{}
	whole := s.try(Tiling{Shape: shape})
	best, noise := whole, (s.squares-whole.explained)/max(1, s.values-whole.groups)
	score := func(c candidate) float64 { return c.explained - float64(2*noise*c.groups) }
	var all []candidate
	tryAll := func(heights, widths []int) {
		fresh := len(all)
		for _, rows := range heights {
			for _, cols := range widths {
				// Groups start at the frame's first pixel, or at that of the detector.
				for _, origin := range []image.Point{{}, {originOf(roi.X, cols, shape.Cols), originOf(roi.Y, rows, shape.Rows)}} {
					if t := (Tiling{frame.Shape{Rows: rows, Cols: cols}, origin}); !tried[t] && t.Pixels() >= leastGroup && (origin != image.Point{} || lastSide(shape.Rows, rows)*lastSide(shape.Cols, cols) >= leastGroup) {
						tried[t], all = true, append(all, candidate{Tiling: t})
					}
				}
			}
		}
		_ = parallel.Each(context.Background(), len(all)-fresh, func(i int) error { all[fresh+i] = s.try(all[fresh+i].Tiling); return nil })
		for _, c := range all[fresh:] {
			noise = min(noise, (s.squares-c.explained)/max(1, s.values-c.groups))
		}
		for _, c := range all {
			if score(c) > score(best) {
				best = c
			}
		}
	}
	tryAll(usualSides(shape.Rows), usualSides(shape.Cols))
	for range 2 {
		tryAll(allSides(shape.Rows), []int{best.Cols})
		tryAll([]int{best.Rows}, allSides(shape.Cols))
	}
	least := score(best) - float64(lead*noise*float64(len(s.tables)))
	if known := Known(s.info); known != (Tiling{}) && score(whole) < least && score(s.try(known)) >= least {
		return known
	}
	for _, c := range append(all, whole) {
		if score(c) >= least && (c.groups < best.groups || c.Tiling == whole.Tiling) {
			best = c
		}
	}
	return best.Tiling
}

// lastSide returns that of the block which the frame's edge cuts.
func lastSide(length, side int) int { return (length-1)%side + 1 }

func originOf(roi, side, length int) int {
	if side == length {
		return 0
	}
	return roi % side
}

func allSides(length int) (sides []int) {
	const longest = 1024 // but for the whole length
	for side := 1; side < min(length, longest+1); side++ {
		sides = append(sides, side)
	}
	return append(sides, length)
}

func usualSides(length int) []int {
	return slices.DeleteFunc(allSides(length), func(side int) bool { return length%side != 0 && side&(side-1) != 0 })
}
