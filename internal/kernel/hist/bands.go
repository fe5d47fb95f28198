package hist

import (
	"cmp"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// band is one thread's share of the pixels in regions. It counts their zones in a tally of its own,
// and empties that into a group's regions when the group changes. Only the counters in use are
// emptied, so a change of group costs little however many zones and bins there are.
type band struct {
	tiles  []frame.Span
	pixels int
	zones  []int32 // that it has pixels of, in the order of the tally
	starts []int32 // for each pixel of the sensor, where its zone is in its band's tally
	tally  []uint32
	used   []int32 // the counters that are not 0
}

// cutBands gives each member a band, and returns the bytes that they are going to need.
func (c *cpu) cutBands() (bytes int) {
	starts := make([]int32, len(c.Masked))
	for i := range c.members {
		b := &band{tiles: c.tiles[i*len(c.tiles)/len(c.members) : (i+1)*len(c.tiles)/len(c.members)], starts: starts}
		known := slices.Repeat([]int32{-1}, len(c.Regions.Members))
		for _, tile := range b.tiles {
			for pixel := tile.Start; pixel < tile.End; pixel++ {
				zone := c.Regions.Zones[pixel]
				if known[zone] < 0 {
					known[zone], b.zones = int32(len(b.zones)*c.places()), append(b.zones, zone)
				}
				starts[pixel] = known[zone]
			}
			b.pixels += tile.End - tile.Start
		}
		c.members[i].band, bytes = b, bytes+8*len(b.zones)*c.places()
	}
	return bytes
}

// orderFrames puts those of a group together, unless a plain pedestal needs them in order.
func (c *cpu) orderFrames() {
	c.order = c.order[:0]
	for i := range c.groups {
		c.order = append(c.order, i)
	}
	if c.Base == nil {
		slices.SortStableFunc(c.order, func(a, b int) int { return cmp.Compare(c.groups[a], c.groups[b]) })
	}
}

func (c *cpu) countBand(index int, pixels []byte) {
	m, size, frameBytes := &c.members[index], c.info.Type.Size(), c.info.FrameBytes()
	if counters := len(m.zones) * c.places(); m.tally == nil {
		m.tally, m.used = make([]uint32, counters), make([]int32, 0, counters)
	}
	lead := 0
	if c.Base == nil { // so that the bands do not queue for one group's result
		lead = index * len(c.order) / len(c.members)
	}
	current, tallied := group.None, 0
	for turn := range c.order {
		i := c.order[(lead+turn)%len(c.order)]
		if c.groups[i] != current || tallied+m.pixels > math.MaxUint32 {
			c.empty(m, current)
			current, tallied = c.groups[i], 0
		}
		for _, tile := range m.tiles {
			c.countTile(m, c.kernelsFor(tile), tile, pixels[i*frameBytes:][tile.Start*size:tile.End*size], current)
		}
		tallied += m.pixels
	}
	c.empty(m, current)
}

func tallyLocated[T uint16 | uint32 | float32 | float64](b *band, tile frame.Span, values []T, bins []int32, a *Axis) {
	starts := b.starts[tile.Start:]
	if !b.raise(starts, bins) {
		return
	}
	for i, bin := range bins {
		if bin < 0 {
			bins[i] = int32(a.Bins + KindOf(float64(values[i]), a.Lo))
			b.raise(starts[i:], bins[i:i+1])
		}
	}
}

// raise counts the located values, and says whether any had no bin.
func (b *band) raise(starts, bins []int32) (anyOutside bool) {
	tally, used, n := b.tally, b.used[:cap(b.used)], len(b.used)
	for i, start := range starts[:len(bins)] {
		if bins[i] < 0 {
			anyOutside = true
			continue
		}
		at := start + bins[i]
		count := tally[at]
		if tally[at] = count + 1; count == 0 {
			used[n] = at
			n++
		}
	}
	b.used = used[:n]
	return anyOutside
}

func (c *cpu) empty(m *member, g int) {
	if len(m.used) == 0 {
		return
	}
	into, places := c.results[g], uint32(c.places())
	into.adding.Lock()
	defer into.adding.Unlock()
	counts := unsafeslice.As[uint64](into.counts)
	for _, at := range m.used {
		regions, bin, count := c.Regions.Members[m.zones[uint32(at)/places]], int(uint32(at)%places), m.tally[at]
		if m.tally[at] = 0; bin >= c.Bins {
			m.Outside[bin-c.Bins] += int64(count) * int64(len(regions))
			continue
		}
		for _, r := range regions {
			counts[r*c.Bins+bin] += uint64(count)
		}
	}
	m.used = m.used[:0]
}
