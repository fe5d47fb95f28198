package job

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/format/sumfile"
	"github.com/sluice-xray/sluice/photon"
	"github.com/sluice-xray/sluice/sum"
)

// windowCounters is a counter for each window of energies.
type windowCounters struct {
	out      *sumOutputs
	all      []*sum.Counter
	sorter   *group.Sorter // the first one's
	mutex    sync.Mutex    // keeps write and snapshot apart
	frames   atomic.Int64
	released int // the frames whose rows are no longer held
	photons  int64
	lacks    map[int][]frame.Span // of the frames to come, by position
}

func (out *sumOutputs) newCounters(sensor frame.Shape, mask frame.Mask, newSorter func(Grouping) (*group.Sorter, error)) (*windowCounters, error) {
	c, windows, r := &windowCounters{out: out, lacks: map[int][]frame.Span{}}, max(1, len(out.Windows)), out.run
	defer func(env Env) { r.env = env }(r.env)
	for i := range windows {
		o := sum.CounterOptions{Wanted: out.wanted(mask)}
		if out.Windows != nil {
			o.Least, o.Most = &out.Windows[i].lo, &out.Windows[i].hi
		}
		if o.Copies += windows - 1; o.EachFrame != nil && windows > 1 {
			o.EachFrame = c.filling(i, windows)
		}
		var err error
		if o.Groups, err = newSorter(out.Grouping); err != nil {
			return nil, err
		}
		r.env = unwarned{r.env} // the other windows have the same groups
		counter, err := sum.NewCounter(sensor, o)
		if err != nil {
			return nil, err
		}
		c.all, c.sorter = append(c.all, counter), cmp.Or(c.sorter, o.Groups)
	}
	return c, nil
}

// unwarned is an Env that passes no warnings on.
type unwarned struct{ Env }

func (unwarned) Warn(...error) {}

// filling returns the EachFrame of one of several windows, which take a batch one after another.
func (c *windowCounters) filling(window, windows int) func(*sum.Point) error {
	held, next := &c.out.held, 0
	return func(p *sum.Point) error {
		each := len(p.Regions) * windows
		if window == 0 {
			c.out.hold(p)
			held.Cells = slices.Grow(held.Cells, each)[:len(held.Cells)+each]
		}
		cells := held.Cells[(next-c.released)*each:]
		for region, v := range p.Regions {
			cells[region*windows+window] = sumfile.CellOf(v, false)
		}
		next++
		return nil
	}
}

// Mask implements cluster.Absences.
func (c *windowCounters) Mask(pixels []frame.Span) {
	for _, counter := range c.all {
		counter.Exclude(pixels)
	}
}

// Lack implements cluster.Absences.
func (c *windowCounters) Lack(position int, pixels []frame.Span) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.lacks[position] = slices.Clone(pixels)
}

// write takes the frames' headers too, or nil.
func (c *windowCounters) write(b *photon.Batch, metas []frame.Meta) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.photons += int64(len(b.Photons()))
	for i, first := 0, int(c.frames.Load()); len(c.lacks) > 0 && i < b.Len(); i++ {
		if metas == nil {
			metas = make([]frame.Meta, b.Len())
		}
		if metas[i].Lost = c.lacks[first+i]; metas[i].Lost != nil {
			metas[i].LostPackets = 1 // by which the groups know a frame of which nothing arrived
		}
		delete(c.lacks, first+i)
	}
	for _, counter := range c.all {
		if err := counter.WriteWith(b, metas); err != nil {
			return err
		}
	}
	err := c.out.release(false)
	c.released = int(c.frames.Add(int64(b.Len()))) - len(c.out.held.Points)
	return err
}

func (c *windowCounters) results() (results []*sum.Result, outcome SumOutcome) {
	outcome.FramesRead = int(c.frames.Load())
	for i, counter := range c.all {
		t := windowTotals{Window: at(c.out.facts.Windows, i)}
		t.Outside, t.OnMasked = counter.LeftOut()
		t.Inside = c.photons - t.Outside - t.OnMasked
		results, outcome.Counted = append(results, counter.Result()), append(outcome.Counted, t)
	}
	return results, outcome
}

// snapshot returns copies of all windows, at the same frame.
func (c *windowCounters) snapshot() (results []*sum.Result, _ error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, counter := range c.all {
		results = append(results, counter.Snapshot())
	}
	return results, nil
}
