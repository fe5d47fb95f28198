package sum

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/engine/absence"
	"github.com/sluice-xray/sluice/photon"
)

// CounterOptions are the settings of a Counter.
type CounterOptions struct {
	Wanted
	// Least and Most, which may each be nil, keep the photons with Least <= energy < Most.
	Least, Most *float64
}

// Counter is a photon.Sink that counts the photons in each pixel and region. Its errors are Poisson's.
// The regions' values allow for what frames lack, and a pixel that no frame has had so far counts as masked.
// Snapshot may be called from another goroutine during Write.
type Counter struct {
	least, most float64

	mutex sync.Mutex
	book
	images          [][]int64
	absent          [][]uint32
	rates           rates
	position        int
	point           Point
	outside, hidden int64
}

// NewCounter returns one for a sensor, or refuses what the memory cannot hold.
func NewCounter(sensor frame.Shape, o CounterOptions) (_ *Counter, err error) {
	c := &Counter{least: *cmp.Or(o.Least, new(math.Inf(-1))), most: *cmp.Or(o.Most, new(math.Inf(1)))}
	if !(c.least < c.most) {
		return nil, fmt.Errorf("the window of energies from %v to %v is empty", c.least, c.most)
	}
	if c.book, err = newBook(frame.Info{Name: "the list of photons", Shape: sensor}, o.Wanted, Description{Quantity: Photons, Whole: true}, 8); err != nil {
		return nil, err
	}
	c.point.Regions, c.rates.book = make([]Value, len(c.pixels)), &c.book
	return c, nil
}

// Exclude masks more pixels, in all frames of the images, and in the regions' values from now on.
func (c *Counter) Exclude(pixels []frame.Span) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(pixels) == 0 {
		return
	}
	c.mask(absence.Spans(pixels).Has)
	c.rates.known = nil
	for pixel := range absence.Spans(pixels).All {
		for _, image := range c.images {
			if image != nil {
				c.hidden, image[pixel] = c.hidden+image[pixel], 0
			}
		}
	}
}

// Write counts the next frames.
func (c *Counter) Write(b *photon.Batch) error { return c.WriteWith(b, nil) }

// WriteWith is Write with the Meta of each frame, or nil. Groups and Points then have the frames' headers,
// and the pixels of their Lost, which must be in order, are absent.
func (c *Counter) WriteWith(b *photon.Batch, metas []frame.Meta) (err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for i := 0; i < b.Len() && err == nil; i++ {
		meta, group := [1]frame.Meta{{Number: b.Number(i)}}, [1]int{}
		if metas != nil {
			meta[0].Header, meta[0].LostPackets, meta[0].Lost = metas[i].Header, metas[i].LostPackets, metas[i].Lost
		}
		if err = c.Groups.Sort(c.position, meta[:], group[:]); err == nil {
			c.point.Number, c.point.Header, c.point.Group = meta[0].Number, meta[0].Header, group[0]
			c.position++
			err = c.count(b.Frame(i), meta[0].Lost)
		}
	}
	return err
}

func (c *Counter) count(photons []photon.Photon, lost absence.Spans) error {
	var image []int64
	shape, index, values := c.described.Shape, c.point.Group, c.point.Regions
	if index >= 0 {
		c.described.Frames++
		if err := c.countAbsent(index, lost); err != nil {
			return err
		}
	}
	share, counted := 1.0, 0
	if c.Regions != nil {
		share = c.rates.see(lost)
	}
	if index >= 0 && !c.NoImages && len(photons) > 0 {
		if c.images = reaching(c.images, index); c.images[index] == nil {
			c.images[index] = make([]int64, shape.Pixels())
		}
		image = c.images[index]
	}
	clear(values)
	for _, p := range photons {
		if err := p.Check(shape); err != nil {
			return err
		}
		pixel := int(p.Y)*shape.Cols + int(p.X)
		if p.Energy < c.least || p.Energy >= c.most {
			c.outside++
			continue
		} else if c.isMasked(pixel) || len(lost) > 0 && lost.Has(pixel) {
			c.hidden++
			continue
		}
		if image != nil {
			image[pixel]++
		}
		if counted++; c.Regions != nil {
			c.rates.counts[pixel]++
			for _, region := range c.Regions.Of(pixel) {
				values[region].Sum++
			}
		}
	}
	for region, v := range values {
		values[region] = c.rates.value(region, v.Sum)
	}
	if c.Regions != nil {
		c.rates.conclude(lost, counted, share)
	}
	return c.tell(&c.point)
}

func (c *Counter) countAbsent(index int, lost absence.Spans) error {
	for pixel := range lost.All {
		if c.isMasked(pixel) {
			continue
		} else if c.described.AbsentValues++; c.NoImages {
			continue
		}
		if c.absent = reaching(c.absent, index); c.absent[index] == nil {
			if err := hostmem.Check("counting the absent pixels of another group", 4*c.described.Shape.Pixels()); err != nil {
				return err
			}
			c.absent[index] = make([]uint32, c.described.Shape.Pixels())
		}
		c.absent[index][pixel]++
	}
	return nil
}

// LeftOut returns how many photons lay outside the window of energies, and how many others on masked or absent pixels.
func (c *Counter) LeftOut() (outside, masked int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.outside, c.hidden
}

// Snapshot returns a copy of the counts so far.
func (c *Counter) Snapshot() *Result { return c.read(true) }

// Result returns the counts without a copy, so nothing may be written afterwards.
func (c *Counter) Result() *Result { return c.read(false) }

func (c *Counter) read(copied bool) *Result {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	r, _ := c.result(c.moments, func(index int) (Image, error) {
		c.images, c.absent = reaching(c.images, index), reaching(c.absent, index)
		if copied {
			return Image{Whole: slices.Clone(c.images[index]), Absent: slices.Clone(c.absent[index])}, nil
		}
		return Image{Whole: c.images[index], Absent: c.absent[index]}, nil
	})
	return r
}
