package resolve

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
	"github.com/sluice-xray/sluice/internal/kernel/finder"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
	"github.com/sluice-xray/sluice/internal/kernel/photonfit"
)

// none is the index of no photon.
const none = -1

// photon mirrors Photon in resolve.cuh.
type photon struct {
	column, row int32
	x, y        float32 // within that pixel
	energy      float32 // as fitted
	measured    float32 // the sum of its 3×3 pixels, until it has had a task
	next        int32   // in its pixel
	partners    [mostPartners]int32
	settled     uint8 // how many of those it has been fitted with, since either was disturbed
	tasks       uint8
	// A doubtful photon may be two, and a tried one has been fitted as two in vain.
	doubtful, tried bool
	// A photon is disturbed in one round, and is then stale until its next task.
	disturbed, stale bool
	awake, gone      bool
}

// Resolver takes one frame at a time, on one goroutine.
type Resolver struct {
	*Rule
	photonfit.Kernels
	factors []float32
	factor  float32

	frame   finder.Frame
	counts  Counts
	photons []photon
	// These cover the sensor and its margin. A pixel's first photon is valid where its bit is set.
	occupied      []byte
	first         []int32
	claims        []uint32
	stride, bytes int // of their rows

	awake, woken []int32
	tasks        []task
	near         []int32
	singles      [64]photonfit.Single
	pairs        [32]photonfit.Pair
	pending      []int32 // the photon of each of the singles
	placed       []int32 // and its record
}

// NewResolvers returns so many, which run assembly where they can, unless plain is set.
func NewResolvers(rule *Rule, plain bool, count int) (all []*Resolver) {
	rows, stride, factors := rule.Shape.Rows+2*margin, rule.Shape.Cols+2*margin, rule.factors()
	bytes := (ceilDiv(stride, 64) + 1) * 8
	for range count {
		all = append(all, &Resolver{Rule: rule, Kernels: photonfit.NewKernels(plain), factors: factors, factor: 1 / rule.Noise, stride: stride, bytes: bytes,
			occupied: make([]byte, rows*bytes), first: hostmem.Large[int32](rows * stride), claims: hostmem.Large[uint32](rows * stride)})
	}
	return all
}

// Append appends a frame's records, in the order of their pixels.
func (r *Resolver) Append(records []Record, f finder.Frame) ([]Record, Counts) {
	r.frame, r.counts, r.photons = f, Counts{}, r.photons[:0]
	r.sow()
	for round := 0; round < mostRounds && len(r.awake) > 0; round++ {
		r.propose(round)
		r.fit()
		r.commit()
	}
	before := len(records)
	records = r.harvest(records)
	r.counts.Records = uint32(len(records) - before)
	clear(r.occupied)
	return records, r.counts
}

// What a window may hold besides values.
const (
	holdsAbsent = 1 << iota
	holdsSaturated
)

// read fills in a row of a window, in the unit of the fits.
func (r *Resolver) read(into []float32, left, row int32) (holds int) {
	for i := range into {
		x, y := int(left)+i, int(row)
		if into[i] = absent; uint(x) >= uint(r.Shape.Cols) || uint(y) >= uint(r.Shape.Rows) {
			holds |= holdsAbsent
			continue
		}
		value, factor := r.frame.Values[y*r.frame.Stride+x], r.factor
		if r.factors != nil {
			factor = r.factors[y*r.Shape.Cols+x]
		}
		switch {
		case value == follow.Saturated:
			holds |= holdsAbsent | holdsSaturated
		case math.Float32bits(value) == commonmode.AbsentBits || factor == 0:
			holds |= holdsAbsent
		default:
			into[i] = min(max(value*factor, -largestValue), largestValue)
		}
	}
	return holds
}

func (r *Resolver) at(column, row int32) int { return int(row+margin)*r.stride + int(column+margin) }

// occupiedFrom returns the bits of a row from a column on.
func (r *Resolver) occupiedFrom(column, row int32) uint32 {
	return binary.LittleEndian.Uint32(r.occupied[int(row+margin)*r.bytes+int(column+margin)>>3:]) >> ((column + margin) & 7)
}

func (r *Resolver) bit(column, row int32) (*byte, byte) {
	return &r.occupied[int(row+margin)*r.bytes+int(column+margin)>>3], 1 << ((column + margin) & 7)
}

func (r *Resolver) link(i int32) {
	p := &r.photons[i]
	set, bit := r.bit(p.column, p.row)
	first := &r.first[r.at(p.column, p.row)]
	if p.next = none; *set&bit != 0 {
		p.next = *first
	}
	*first, *set = i, *set|bit
}

func (r *Resolver) unlink(i int32) {
	p := &r.photons[i]
	first := &r.first[r.at(p.column, p.row)]
	to := first
	for *to != i {
		to = &r.photons[*to].next
	}
	if *to = p.next; *first == none {
		set, bit := r.bit(p.column, p.row)
		*set &^= bit
	}
}

// around returns the photons within so many pixels of one, in the order of their pixels. It is valid until the next call.
func (r *Resolver) around(column, row, radius int32) []int32 {
	near := r.near[:0]
	for y := row - radius; y <= row+radius; y++ {
		for set := r.occupiedFrom(column-radius, y) & (2<<(2*radius) - 1); set != 0; set &= set - 1 {
			for i := r.first[r.at(column-radius+int32(bits.TrailingZeros32(set)), y)]; i != none; i = r.photons[i].next {
				near = append(near, i)
			}
		}
	}
	r.near = near
	return near
}

// isApart reports whether no other pixel within Reach of one has a photon.
func (r *Resolver) isApart(column, row int32) bool {
	const own, all = 1 << Reach, 2<<(2*Reach) - 1
	rows, shift, step := r.occupied[int(row+margin-Reach)*r.bytes+int(column+margin-Reach)>>3:], (column+margin-Reach)&7, r.bytes
	others := binary.LittleEndian.Uint16(rows) | binary.LittleEndian.Uint16(rows[step:]) | binary.LittleEndian.Uint16(rows[3*step:]) | binary.LittleEndian.Uint16(rows[4*step:])
	return (others>>shift|binary.LittleEndian.Uint16(rows[2*step:])>>shift&^own)&all == 0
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

// subtract takes a photon's charge from the rows of a window.
func subtract[Row [3]float32 | [photonfit.Side]float32](window []Row, left, top int32, p *photon, cloud *photonfit.Cloud) {
	var inX, inY [3]float32
	inX[0], inX[1], inX[2] = cloud.Shares(p.x)
	inY[0], inY[1], inY[2] = cloud.Shares(p.y)
	for j, down := range inY {
		y, inRow := int(p.row-top)-1+j, p.energy*down
		for i := 0; uint(y) < uint(len(window)) && i < len(inX); i++ {
			if x := int(p.column-left) - 1 + i; uint(x) < uint(len(window)) {
				window[y][x] -= float32(inRow * inX[i])
			}
		}
	}
}
