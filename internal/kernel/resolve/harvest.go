package resolve

import (
	"math"
	"math/bits"
	"slices"

	"github.com/sluice-xray/sluice/internal/kernel/photonfit"
)

// harvest appends the record of each photon on the sensor.
func (r *Resolver) harvest(records []Record, ordered bool) []Record {
	records = slices.Grow(records, len(r.photons))
	order, plain := r.awake[:0], 0
	if ordered {
		order = r.appendAll(order)
	} else {
		// Taking first those that have neither had a task nor company spares a branch that is hard to predict.
		order = slices.Grow(order, len(r.photons))[:len(r.photons)]
		for i, back := 0, len(order)-1; i < len(order); i++ {
			p := &r.photons[i]
			order[plain], order[back] = int32(i), int32(i)
			isPlain := oneIf(r.beside(p)|uint64(p.tasks)|uint64(oneIf(p.doubtful)|oneIf(p.gone)) == 0)
			plain, back = plain+isPlain, back+isPlain-1
		}
	}
	records = records[:len(records)+plain]
	for k, i := range order[:plain] {
		record, p := &records[len(records)-plain+k], &r.photons[i]
		*record = Record{Copies: 1}
		r.place(record, p, p.measured)
	}
	for _, i := range order[plain:] {
		if !r.photons[i].gone {
			records = r.harvestPhoton(records, i)
		}
	}
	r.awake = order
	r.refit(records)
	return records
}

// adjacent is the 3×3 in the middle of a set of pixels within Reach.
const adjacent = 0x070707 << 9

func (r *Resolver) harvestPhoton(records []Record, i int32) []Record {
	p := &r.photons[i]
	if uint(p.column) >= uint(r.Shape.Cols) || uint(p.row) >= uint(r.Shape.Rows) {
		r.counts.OffSensor++
		return records
	}
	records = append(records, Record{Copies: 1})
	record, isHeap := &records[len(records)-1], p.energy > r.heap()
	if p.doubtful && !p.tried || isHeap {
		r.counts.Unsettled++
	}
	if isHeap {
		record.Copies = uint8(min(p.energy/r.Typical+0.5, math.MaxUint8))
	}
	beside := r.beside(p)
	if p.stacked && len(r.appendIn(r.near[:0], p.column, p.row)) == 1 {
		beside &^= 1 << (9 * Reach)
	}
	record.Close, record.Far = uint8(bits.OnesCount64(beside&adjacent)), uint8(bits.OnesCount64(beside&^adjacent))
	shared := isHeap || record.Close > 0
	if r.near = r.near[:0]; !shared {
		r.near = r.appendSet(r.near, beside, p.column-Reach, p.row-Reach)
	}
	for _, k := range r.near {
		shared = shared || p.distance(&r.photons[k]) < Reach
	}
	if shared {
		record.Class = FirstShared + min(record.Close, 2)
		if isHeap || beside>>(9*Reach)&1 != 0 {
			record.Class = FirstShared + 3
		}
		r.place(record, p, p.energy/float32(record.Copies))
		return records
	}
	if beside == 0 && p.tasks == 0 && !p.doubtful {
		r.place(record, p, p.measured)
		return records
	}

	// A lone photon is measured once more, without its neighbours' charge.
	energies := &r.singles[len(r.pending)].Energies
	r.readSingle(energies, p.column, p.row)
	if p.tasks > 0 || p.doubtful { // as any peak with a gap is
		if gaps, _ := gapsIn(energies); gaps {
			r.place(record, p, p.energy)
			return records
		}
	}
	var others charges
	for _, k := range r.near {
		others.add(&r.Model.Cloud, p.column-1, p.row-1, &r.photons[k], r.photons[k].energy*r.Noise)
	}
	for y := range energies {
		row, charge := &energies[y], others[y+2][2:]
		row[0], row[1], row[2] = row[0]-charge[0], row[1]-charge[1], row[2]-charge[2]
	}
	if r.pending, r.placed = append(r.pending, i), append(r.placed, int32(len(records)-1)); len(r.pending) == len(r.singles) {
		r.refit(records)
	}
	return records
}

// heap is the energy above which a photon must be several.
func (r *Rule) heap() float32 {
	if r.Typical == 0 {
		return math.MaxFloat32
	}
	return r.Model.Highest + float32(0.75*r.Typical)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (r *Resolver) refit(records []Record) {
	r.Singles(r.singles[:len(r.pending)])
	for k, i := range r.pending {
		p := r.photons[i] // a copy, since its neighbours are still to be measured
		p.adopt(&r.singles[k])
		r.place(&records[r.placed[k]], &p, p.measured)
	}
	r.pending, r.placed = r.pending[:0], r.placed[:0]
}

// place completes a record. One without a class yet is of a lone photon.
func (r *Rule) place(record *Record, p *photon, energy float32) {
	if off := energy - r.Model.Lines[0].Energy; record.Lone() && !(off*off*r.Model.Lines[0].Pull < 16) {
		record.Class = lineOf(&r.Model, energy)
	}
	const dropped = 24 - energyBits
	record.Energy = math.Float32frombits((math.Float32bits(energy*r.Noise) + 1<<(dropped-1)) >> dropped << dropped)
	chance := (math.Float32bits(p.x) ^ math.Float32bits(p.y)*0x9E3779B1 ^ math.Float32bits(energy)*0x85EBCA6B) + r.Seed
	chance = (chance ^ chance>>15) * 0xC2B2AE35
	chance = (chance ^ chance>>13) * 0x27D4EB2F
	x, y := r.Ranks[record.Class].position(p.x, p.y, chance^chance>>24)
	record.X, record.Y = p.column<<PositionBits+x, p.row<<PositionBits+y
}

// lineOf returns the first line within 4σ of an energy, or OffLine.
func lineOf(m *photonfit.Model, energy float32) uint8 {
	for i := range m.Lines {
		if off := energy - m.Lines[i].Energy; off*off*m.Lines[i].Pull < 16 {
			return uint8(i)
		}
	}
	return OffLine
}

// PlaceAlone returns the record of one photon in the pixel at 0, 0, from the energies around it.
func (r *Rule) PlaceAlone(energies [3][4]float32) (record Record) {
	var p photon
	single := []photonfit.Single{{Energies: energies}}
	photonfit.NewKernels(&r.Model, true).Singles(single)
	p.adopt(&single[0])
	r.place(&record, &p, p.measured)
	return record
}
