package sum

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/photon"
)

// CounterOptions are the settings of a Counter.
type CounterOptions struct {
	Wanted
	// Least and Most, which may each be nil, keep the photons with Least <= energy < Most.
	Least, Most *float64
}

// Counter is a photon.Sink that counts the photons in each pixel and region. Its errors are Poisson's.
// Snapshot may be called from another goroutine during Write.
type Counter struct {
	least, most float64

	mutex sync.Mutex
	book
	images          [][]int64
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
	c.point.Regions = make([]Value, len(c.pixels))
	return c, nil
}

// Write counts the next frames.
func (c *Counter) Write(b *photon.Batch) error { return c.WriteWith(b, nil) }

// WriteWith is Write with the Meta of each frame, or nil. Groups and Points then have the frames' headers.
func (c *Counter) WriteWith(b *photon.Batch, metas []frame.Meta) (err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for i := 0; i < b.Len() && err == nil; i++ {
		meta, group := [1]frame.Meta{{Number: b.Number(i)}}, [1]int{}
		if metas != nil {
			meta[0].Header = metas[i].Header
		}
		if err = c.Groups.Sort(c.position, meta[:], group[:]); err == nil {
			c.point.Number, c.point.Header, c.point.Group = meta[0].Number, meta[0].Header, group[0]
			c.position++
			err = c.count(b.Frame(i))
		}
	}
	return err
}

func (c *Counter) count(photons []photon.Photon) error {
	var image []int64
	shape, index, values := c.described.Shape, c.point.Group, c.point.Regions
	if index >= 0 {
		c.described.Frames++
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
		} else if c.isMasked(pixel) {
			c.hidden++
			continue
		}
		if image != nil {
			image[pixel]++
		}
		if c.Regions != nil {
			for _, region := range c.Regions.Of(pixel) {
				values[region].Sum++
			}
		}
	}
	for region, v := range values {
		if values[region] = (Value{v.Sum, math.Sqrt(max(v.Sum, 1)), 1, c.pixels[region], 1}); c.pixels[region] == 0 {
			values[region] = unmeasured(0)
		}
	}
	return c.tell(&c.point)
}

// LeftOut returns how many photons lay outside the window of energies, and how many others on masked pixels.
func (c *Counter) LeftOut() (outside, masked int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.outside, c.hidden
}

// Snapshot returns a copy of the counts so far.
func (c *Counter) Snapshot() *Result { return c.read(slices.Clone) }

// Result returns the counts without a copy, so nothing may be written afterwards.
func (c *Counter) Result() *Result { return c.read(func(plane []int64) []int64 { return plane }) }

func (c *Counter) read(take func([]int64) []int64) *Result {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	r, _ := c.result(c.moments, func(index int) (Image, error) {
		c.images = reaching(c.images, index)
		return Image{Whole: take(c.images[index])}, nil
	})
	return r
}
