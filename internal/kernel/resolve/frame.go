package resolve

import (
	"math"

	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
	"github.com/sluice-xray/sluice/internal/kernel/finder"
	"github.com/sluice-xray/sluice/internal/kernel/photonfit"
)

// none is the index of no photon.
const none = -1

type photon struct {
	column, row int32
	x, y        float32 // within that pixel
	energy      float32 // as fitted
	next        int32   // in its cell
	measured    float32 // the sum of its 3×3 pixels, until it has had a task
	// Its proposal in this round: a priority or 0, and the way from its pixel to the window's middle.
	priority     uint16
	toMiddle     [2]int8
	partners     [mostPartners]int32
	settled      uint8 // how many of those it has been fitted with, since either was disturbed
	tasks, round uint8 // how many it has had, and when the last
	// A doubtful photon may be two, and a tried one has been fitted as two in vain.
	doubtful, tried bool
	// A photon is disturbed in one round, and is then stale until its next task.
	disturbed, stale bool
	awake, gone      bool
	// stacked is false only if it has always had its pixel to itself. That only saves looking.
	stacked bool
}

// Resolver takes one frame at a time, on one goroutine.
type Resolver struct {
	*Rule
	photonfit.Kernels

	frame  finder.Frame
	work   int // as in mostWork
	counts Counts
	round  uint8
	cells

	awake         []int32
	tasks         []task
	near          []int32
	singles       [64]photonfit.Single
	pairs, refits [32]photonfit.Pair
	pending       []int32 // what each of the singles or pairs is for
	again         []int32 // the same for the refits
	placed        []int32 // the records of the singles
}

// NewResolvers returns so many, which run assembly where they can, unless plain is set.
func NewResolvers(rule *Rule, plain bool, count int) (all []*Resolver) {
	for range count {
		all = append(all, &Resolver{Rule: rule, Kernels: photonfit.NewKernels(&rule.Model, plain), cells: newCells(rule.Shape)})
	}
	return all
}

// Append appends a frame's records, in the order of their pixels if that is asked for.
func (r *Resolver) Append(records []Record, f finder.Frame, ordered bool) ([]Record, Counts) {
	r.frame, r.counts, r.photons = f, Counts{}, r.photons[:0]
	r.sow()
	for r.round = 1; r.round <= mostRounds && len(r.awake) > 0 && r.work <= r.mostWork(); r.round++ {

		r.propose()
		r.fit()

		r.commit()
	}
	before := len(records)
	records = r.harvest(records, ordered)
	r.counts.Records = uint32(len(records) - before)
	clear(r.occupied)
	return records, r.counts
}

var absent = math.Float32frombits(commonmode.AbsentBits)

func isAbsent(energy float32) bool { return math.Float32bits(energy) == commonmode.AbsentBits }

// read fills in a row of a window.
func (r *Resolver) read(energies []float32, left, row int32) {
	for i := range energies {
		x, y := int(left)+i, int(row)
		if energies[i] = absent; uint(x) >= uint(r.Shape.Cols) || uint(y) >= uint(r.Shape.Rows) {
			continue
		}
		if value := r.frame.Values[y*r.frame.Stride+x]; r.Scale == nil || value == photonfit.Saturated {
			energies[i] = value
		} else if scale := r.Scale[y*r.Shape.Cols+x]; scale != 0 {
			energies[i] = value * scale
		}
	}
}

// plainWindow returns the values from a window's corner on, if they are its energies as they lie there.
func (r *Resolver) plainWindow(left, top int32, cols, rows int) []float32 {
	if r.Scale != nil || left|top < 0 || int(left)+cols > r.Shape.Cols || int(top)+rows > r.Shape.Rows {
		return nil
	}
	return r.frame.Values[int(top)*r.frame.Stride+int(left):]
}

func (r *Resolver) readSingle(energies *[3][4]float32, column, row int32) {
	if values, stride := r.plainWindow(column-1, row-1, 4, 3), r.frame.Stride; values != nil {
		energies[0], energies[1], energies[2] = [4]float32(values), [4]float32(values[stride:]), [4]float32(values[2*stride:])
		return
	}
	for y := range energies {
		r.read(energies[y][:3], column-1, row-1+int32(y))
	}
}

// gapsIn reports whether the 3×3 of a single lacks a value, and whether that is because one is saturated.
func gapsIn(energies *[3][4]float32) (gaps, saturated bool) {
	for y := range energies {
		for _, energy := range energies[y][:3] {
			gaps, saturated = gaps || isAbsent(energy), saturated || energy == photonfit.Saturated
		}
	}
	return gaps || saturated, saturated
}

// from returns a photon's position from the corner of a pixel.
func (p *photon) from(column, row int32) (x, y float32) {
	return float32(p.column-column) + p.x, float32(p.row-row) + p.y
}

// distance returns the larger of those along the two axes. It is the same from either photon.
func (p *photon) distance(q *photon) float32 {
	return farther(float32(q.column-p.column)+(q.x-p.x), float32(q.row-p.row)+(q.y-p.y))
}

func farther(dx, dy float32) float32 {
	const sign = 1 << 31
	return math.Float32frombits(max(math.Float32bits(dx)&^sign, math.Float32bits(dy)&^sign))
}

// charges is a window with two more pixels on each side, for the photons that only reach into it.
type charges [photonfit.Side + 4][photonfit.Side + 4]float32

// add adds a multiple of a photon's shares to the window from a corner on.
func (c *charges) add(cloud *photonfit.Cloud, left, top int32, p *photon, charge float32) {
	before, own, after := cloud.Shares(p.x)
	var inY [3]float32
	inY[0], inY[1], inY[2] = cloud.Shares(p.y)
	for k, share := range inY {
		row, inRow := (*[3]float32)(c[int(p.row-top)+1+k][p.column-left+1:]), charge*share
		row[0], row[1], row[2] = row[0]+float32(inRow*before), row[1]+float32(inRow*own), row[2]+float32(inRow*after)
	}
}
