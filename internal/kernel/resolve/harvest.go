package resolve

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/sluice-xray/sluice/internal/kernel/photonfit"
)

// harvest appends the record of each photon on the sensor.
func (r *Resolver) harvest(records []Record) []Record {
	for y := int32(-1); int(y) <= r.Shape.Rows; y++ {
		occupied := r.occupied[int(y+margin)*r.bytes:][:r.bytes]
		for word := 0; word < len(occupied); word += 8 {
			for set := binary.LittleEndian.Uint64(occupied[word:]); set != 0; set &= set - 1 {
				for i := r.first[r.at(int32(8*word+bits.TrailingZeros64(set))-margin, y)]; i != none; i = r.photons[i].next {
					records = r.harvestPhoton(records, i)
				}
			}
		}
	}
	r.refit(records)
	return records
}

func (r *Resolver) harvestPhoton(records []Record, i int32) []Record {
	p := &r.photons[i]
	if uint(p.column) >= uint(r.Shape.Cols) || uint(p.row) >= uint(r.Shape.Rows) {
		r.counts.OffSensor++
		return records
	}
	records = append(records, Record{Copies: 1})
	record := &records[len(records)-1]
	if p.tasks == 0 && !p.doubtful && p.next == none && r.first[r.at(p.column, p.row)] == i && r.isApart(p.column, p.row) {
		r.place(record, p, p.measured)
		return records
	}
	if p.doubtful && !p.tried || p.energy > r.heap() {
		r.counts.Unsettled++
	}
	near, nearest := r.around(p.column, p.row, Reach), float32(Reach)
	for _, k := range near {
		switch d := p.distance(&r.photons[k]); {
		case k == i:
		case d < closeReach:
			record.Close, nearest = record.Close+uint8(oneIf(record.Close < math.MaxUint8)), min(nearest, d)
		case d < Reach:
			record.Far += uint8(oneIf(record.Far < math.MaxUint8))
		}
	}
	if p.energy > r.heap() {
		record.Copies, nearest = uint8(min(p.energy/r.Typical+0.5, math.MaxUint8)), 0
	}
	if others := int(record.Close) + int(record.Far) + int(record.Copies) - 1; others > 0 {
		record.Class = uint8(FirstShared + oneIf(nearest < 1) + 2*oneIf(record.Close > 1))
		r.place(record, p, p.energy/float32(record.Copies))
		return records
	}

	// A lone photon is measured once more, without its neighbours' charge.
	values := &r.singles[len(r.pending)].Values
	if r.readSingle(values, p.column, p.row) != 0 {
		r.place(record, p, p.energy)
		return records
	}
	for _, k := range near {
		if k != i {
			subtract(values[:], p.column-1, p.row-1, &r.photons[k], &r.Model.Cloud)
		}
	}
	if r.pending, r.placed = append(r.pending, i), append(r.placed, int32(len(records)-1)); len(r.pending) == len(r.singles) {
		r.refit(records)
	}
	return records
}

// heap is the energy above which a photon must be several.
func (r *Rule) heap() float32 {
	if r.Typical == 0 {
		return absent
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
	r.Singles(r.singles[:len(r.pending)], &r.Model)
	for k, i := range r.pending {
		p := r.photons[i] // a copy, since its neighbours are still to be measured
		p.adopt(&r.singles[k])
		r.place(&records[r.placed[k]], &p, p.measured)
	}
	r.pending, r.placed = r.pending[:0], r.placed[:0]
}

// place completes a record. One without a class yet is of a lone photon.
func (r *Rule) place(record *Record, p *photon, energy float32) {
	if record.Lone() {
		record.Class = lineOf(&r.Model, energy)
	}
	const dropped = 24 - energyBits
	record.Energy = math.Float32frombits((math.Float32bits(energy*r.Noise) + 1<<(dropped-1)) >> dropped << dropped)
	// The fits leave many photons at the same place in their pixels, and chance spreads those over their ranks.
	chance := (math.Float32bits(p.x) ^ math.Float32bits(p.y)*0x9E3779B1 ^ math.Float32bits(energy)*0x85EBCA6B) + r.Seed
	chance = (chance ^ chance>>15) * 0xC2B2AE35
	chance = (chance ^ chance>>13) * 0x27D4EB2F
	ranks := &r.Ranks[record.Class]
	record.X, record.Y = p.column<<PositionBits+rank(&ranks[0], p.x, chance>>20), p.row<<PositionBits+rank(&ranks[1], p.y, chance>>8&0xFFF)
}

func rank(ranks *[1<<RankBits + 1]uint16, within float32, chance uint32) int32 {
	step := uint8(int32(within * (1 << RankBits)))
	low, high := uint32(ranks[step]), uint32(ranks[int(step)+1])
	return int32(min(low+(high-low)*chance>>12, 1<<PositionBits-1))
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

// PlaceAlone returns the record of one photon in the pixel at 0, 0, from the values around it in the unit of the fits.
func (r *Rule) PlaceAlone(values [3][3]float32) (record Record) {
	var p photon
	single := []photonfit.Single{{Values: values}}
	photonfit.NewKernels(true).Singles(single, &r.Model)
	p.adopt(&single[0])
	r.place(&record, &p, p.measured)
	return record
}
