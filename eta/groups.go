package eta

import (
	"fmt"
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/resolve"
	"github.com/sluice-xray/sluice/photon"
)

// Groups is the images of each group of frames. It is zero for an Imager without Options.Groups.
type Groups struct {
	group.List
	Images  [][]Image // by group in the List's order, and then by energy window
	Photons [][]int64 // in each of those
}

// groupCounter counts the placed photons of each group, frame by frame. It works on the host for every method and device.
type groupCounter struct {
	options *Options
	windows [][2]float32
	groups  []groupCounts // by the sorter's index
	frames  int           // so far
	// metas are those of the next frames, where these have more than their numbers.
	metas []frame.Meta
	bins  []int
}

type groupCounts struct {
	counts  []uint32 // for all windows; nil before the group's first frame
	photons []int64
}

// newGroupCounter returns nil without groups or without an image.
func newGroupCounter(o *Options) (*groupCounter, error) {
	if o.Groups == nil || o.Zoom == 0 {
		return nil, nil
	}
	return &groupCounter{options: o, windows: o.roundedWindows()}, o.Groups.Reserve(fmt.Sprintf("counting %v at a zoom of %d", o.Shape, o.Zoom), 4*o.bins())
}

// next returns the group of the next frame, or nil if that is in none.
func (c *groupCounter) next(number uint64) (*groupCounts, error) {
	meta, index := [1]frame.Meta{{Number: number}}, [1]int{}
	if len(c.metas) > 0 {
		meta[0], c.metas = c.metas[0], c.metas[1:]
	}
	err := c.options.Groups.Sort(c.frames, meta[:], index[:])
	if c.frames++; err != nil || index[0] == group.None {
		return nil, err
	}
	for len(c.groups) <= index[0] {
		c.groups = append(c.groups, groupCounts{})
	}
	g := &c.groups[index[0]]
	if g.counts == nil {
		*g = c.newCounts()
	}
	return g, nil
}

func (c *groupCounter) newCounts() groupCounts {
	return groupCounts{hostmem.Large[uint32](c.options.bins()), make([]int64, len(c.windows))}
}

// addPhotons takes those that the Imager has chosen.
func (c *groupCounter) addPhotons(b *photon.Batch) error {
	o, windows := c.options, c.options.windows()
	for i := range b.Len() {
		g, err := c.next(b.Number(i))
		if err != nil {
			return err
		}
		for w := 0; g != nil && w < len(windows); w++ {
			c.bins = c.bins[:0]
			for _, p := range b.Frame(i) {
				if p.Energy >= windows[w].Lo && p.Energy < windows[w].Hi {
					c.bins = append(c.bins, o.binAt(int(p.X*pixel), int(p.Y*pixel)))
				}
			}
			c.paint(g, w)
		}
	}
	return nil
}

// addRecords is addPhotons for the resolver, and spares it making photons of its records.
func (c *groupCounter) addRecords(numbers []uint64, frames [][]resolve.Record) error {
	o := c.options
	for i, records := range frames {
		g, err := c.next(numbers[i])
		if err != nil {
			return err
		}
		for w := 0; g != nil && w < len(c.windows); w++ {
			chosen := resolve.Selection{Windows: c.windows[w:][:1], Lone: o.Lone}
			c.bins = c.bins[:0]
			for k := range records {
				r := &records[k]
				for range uint32(r.Copies) * chosen.Holding(r) {
					c.bins = append(c.bins, o.binAt(resolve.Fine(r.X), resolve.Fine(r.Y)))
				}
			}
			c.paint(g, w)
		}
	}
	return nil
}

// paint counts the bins. They were listed first, so that the processor can wait for many of them at once.
func (c *groupCounter) paint(g *groupCounts, window int) {
	counts := g.counts[window*len(g.counts)/len(c.windows):]
	for _, bin := range c.bins {
		counts[bin]++
	}
	g.photons[window] += int64(len(c.bins))
}

// result needs no check for overflows, since a bin of the whole image has as many photons.
func (c *groupCounter) result(copied bool) (all Groups) {
	if c == nil {
		return all
	}
	list, order := c.options.Groups.List()
	all.List = list
	empty := sync.OnceValue(c.newCounts)
	for _, index := range order {
		var g groupCounts
		if index < len(c.groups) {
			g = c.groups[index]
		}
		if g.counts == nil {
			g = empty()
		} else if copied {
			g.counts = hostmem.Clone(g.counts)
		}
		all.Images, all.Photons = append(all.Images, c.options.images(g.counts)), append(all.Photons, slices.Clone(g.photons))
	}
	return all
}

// Groups returns the counts so far of each group. They add up to Images, but for the frames in no group, and are valid as long.
func (m *Imager) Groups() Groups { return m.groups.result(false) }

// SnapshotGroups is Snapshot with a copy of the Groups too. During Find on a GPU, those may lag by a few batches.
func (m *Imager) SnapshotGroups() (images []Image, groups Groups, t Totals, err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	images, t, err = m.copyImages()
	return images, m.groups.result(true), t, err
}

// groupingTap is a tap that shows the groups the headers of each batch.
type groupingTap struct {
	tap
	imager *Imager
}

func (t groupingTap) Deliver(batch *pipeline.Slot) error {
	t.imager.mutex.Lock()
	defer t.imager.mutex.Unlock()
	t.imager.groups.metas = batch.Frames.Meta
	return t.tap.Deliver(batch)
}
