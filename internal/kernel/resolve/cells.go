package resolve

import (
	"encoding/binary"
	"math/bits"

	"github.com/sluice-xray/sluice/frame"
)

// cells finds photons by their pixels. A cell is eight pixels of a row, on the sensor or in its margin. Cells
// lie in strips from top to bottom, so that one load covers eight rows.
type cells struct {
	photons       []photon
	occupied      []byte  // a bit for each pixel
	first         []int32 // of a cell's photons, if it has any; these lie row by row
	strip, strips int     // its cells, and their number
}

func newCells(shape frame.Shape) cells {
	strip, strips := shape.Rows+2*margin, ceilDiv(shape.Cols+2*margin, 8)+1
	return cells{occupied: make([]byte, strip*strips+8), first: make([]int32, strip*strips), strip: strip, strips: strips}
}

func (c *cells) cellOf(column, row int32) (cell int, bit uint) {
	return int(column+margin)>>3*c.strip + int(row+margin), uint(column+margin) & 7
}

func (c *cells) firstOf(column, row int32) *int32 {
	return &c.first[int(row+margin)*c.strips+int(column+margin)>>3]
}

// link puts a photon before the others in its pixel.
func (c *cells) link(i int32) {
	p := &c.photons[i]
	cell, bit := c.cellOf(p.column, p.row)
	first, occupied := c.firstOf(p.column, p.row), c.occupied[cell]
	if p.next = none; occupied != 0 {
		p.next = *first
	}
	*first, c.occupied[cell] = i, occupied|1<<bit
	for ; occupied>>bit&1 != 0 && i != none; i = c.nextIn(p.column, c.photons[i].next) {
		c.photons[i].stacked = true
	}
}

func (c *cells) unlink(i int32) {
	p := &c.photons[i]
	cell, bit := c.cellOf(p.column, p.row)
	first := c.firstOf(p.column, p.row)
	to := first
	for *to != i {
		to = &c.photons[*to].next
	}
	if *to = p.next; !p.stacked || c.nextIn(p.column, *first) == none {
		c.occupied[cell] &^= 1 << bit
	}
}

// nextIn returns the first photon of a cell, from one on, that lies in a column.
func (c *cells) nextIn(column, from int32) int32 {
	for from != none && c.photons[from].column != column {
		from = c.photons[from].next
	}
	return from
}

// occupiedFrom returns the set of the 8×8 pixels from a corner on that have photons, with a byte for each row.
func (c *cells) occupiedFrom(left, top int32) uint64 {
	cell, bit := c.cellOf(left, top)
	both, fromLeft := c.occupied[cell:cell+c.strip+8], 0x0101010101010101*(uint64(0xFF)>>bit)
	return binary.LittleEndian.Uint64(both)>>bit&fromLeft | binary.LittleEndian.Uint64(both[len(both)-8:])<<1<<(7^bit)&^fromLeft
}

// own returns a photon's bit in such a set from a corner, unless its pixel may hold others too.
func (p *photon) own(left, top int32) uint64 {
	return uint64(oneIf(!p.stacked)) << ((8*(p.row-top) + p.column - left) & 63)
}

// beside returns the set of the pixels within Reach of a photon's that may hold others.
func (c *cells) beside(p *photon) uint64 {
	return c.occupiedFrom(p.column-Reach, p.row-Reach) & 0x1F1F1F1F1F &^ (uint64(oneIf(!p.stacked)) << (9 * Reach))
}

// appendSet appends the photons in a set of pixels from a corner, in the order of those.
func (c *cells) appendSet(near []int32, set uint64, left, top int32) []int32 {
	for ; set != 0; set &= set - 1 {
		bit := int32(bits.TrailingZeros64(set))
		near = c.appendIn(near, left+bit&7, top+bit>>3)
	}
	return near
}

// appendIn appends the photons in a pixel that has some.
func (c *cells) appendIn(near []int32, column, row int32) []int32 {
	for i := *c.firstOf(column, row); i != none; {
		p := &c.photons[i]
		if p.column == column {
			if near = append(near, i); !p.stacked {
				break
			}
		}
		i = p.next
	}
	return near
}

// appendAll appends all photons, in the order of their pixels.
func (c *cells) appendAll(all []int32) []int32 {
	for row := range c.strip {
		for cell, column := row, int32(-margin); cell < len(c.first); cell, column = cell+c.strip, column+8 {
			for set := c.occupied[cell]; set != 0; set &= set - 1 {
				all = c.appendIn(all, column+int32(bits.TrailingZeros8(set)), int32(row-margin))
			}
		}
	}
	return all
}
