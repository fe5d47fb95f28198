package profile

import (
	"context"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/photon"
	"github.com/sluice-xray/sluice/region"
)

// input is the photons of a call.
type input struct {
	Options
	lists  []photon.Source
	sensor frame.Shape
	read   int // frames, in all passes
}

// pass hands over each frame, with its position in all lists.
func (in *input) pass(ctx context.Context, each func(position int, number uint64, photons []photon.Photon) error) error {
	position := 0
	sink := photon.SinkFunc(func(b *photon.Batch) error {
		for i := range b.Len() {
			if err := each(position+i, b.Number(i), b.Frame(i)); err != nil {
				return err
			}
		}
		position += b.Len()
		if in.read += b.Len(); in.Progress != nil {
			in.Progress(in.read)
		}
		return nil
	})
	for _, list := range in.lists {
		if err := photon.Copy(ctx, photon.OnSensor(list, in.sensor), sink, nil); err != nil {
			return err
		}
	}
	return nil
}

// use says whether a pixel's photons count, or why not.
type use uint8

const (
	used use = iota
	outsideRegion
	hot
)

type place struct{ x, y float32 }

// sampleSize is the most photons that are kept to fit the curve.
const sampleSize = 1 << 21

// light is what the first pass learns.
type light struct {
	sensor  frame.Shape
	counts  []float64 // in each pixel
	uses    []use
	sample  []place
	photons int64
}

func (in *input) survey(ctx context.Context) (*light, error) {
	if err := hostmem.Check("the profile of a sensor of "+in.sensor.String(), 10*in.sensor.Pixels()); err != nil {
		return nil, err
	}
	l := &light{sensor: in.sensor, counts: make([]float64, in.sensor.Pixels()), uses: make([]use, in.sensor.Pixels())}
	for pixel := 0; in.Regions != nil && pixel < len(l.uses); pixel++ {
		if in.Regions.Zones[pixel] == region.None {
			l.uses[pixel] = outsideRegion
		}
	}
	stride := int64(1)
	return l, in.pass(ctx, func(_ int, _ uint64, photons []photon.Photon) error {
		for _, p := range photons {
			pixel := l.pixelAt(p.X, p.Y)
			if l.uses[pixel] != used || in.Keep != nil && !in.Keep(p) {
				continue
			}
			if l.counts[pixel]++; l.photons&(stride-1) == 0 {
				if len(l.sample) == sampleSize {
					for i := range sampleSize / 2 {
						l.sample[i] = l.sample[2*i]
					}
					l.sample, stride = l.sample[:sampleSize/2], 2*stride
				}
				l.sample = append(l.sample, place{inPixel(p.X), inPixel(p.Y)})
			}
			l.photons++
		}
		return nil
	})
}

// inPixel rounds a coordinate without leaving its pixel.
func inPixel(at float64) float32 {
	rounded := float32(at)
	if int(rounded) > int(at) {
		return math.Nextafter32(rounded, 0)
	}
	return rounded
}

func (l *light) pixelAt(x, y float64) int { return int(y)*l.sensor.Cols + int(x) }

// isInner reports whether a place is in a pixel that is used and not on the sensor's border, where photons lose charge.
func (l *light) isInner(x, y float64) bool {
	return x >= 1 && y >= 1 && x < float64(l.sensor.Cols-1) && y < float64(l.sensor.Rows-1) && l.uses[l.pixelAt(x, y)] == used
}

// maskHotSpots leaves out the pixels that are far brighter than all in a ring around them, and returns their number.
// A line or an edge always crosses such a ring.
func (l *light) maskHotSpots() int {
	var spots []int
	for pixel, count := range l.counts {
		for _, radius := range [...]int{2, 5} {
			if ring, isHot := l.outshinesRing(pixel, count, radius); isHot {
				spots = l.appendSpot(spots, pixel, radius, ring)
				break
			}
		}
	}
	slices.Sort(spots)
	spots = slices.Compact(spots)
	for _, pixel := range spots {
		l.counts[pixel], l.uses[pixel] = 0, hot
	}
	l.sample = slices.DeleteFunc(l.sample, func(p place) bool { return l.uses[l.pixelAt(float64(p.x), float64(p.y))] != used })
	return len(spots)
}

// outshinesRing also returns the most that a pixel of the ring holds.
func (l *light) outshinesRing(pixel int, count float64, radius int) (most float64, isHot bool) {
	outshines := func(other float64) bool { return count > 3*other+5*math.Sqrt(other)+7 }
	if !outshines(0) {
		return 0, false
	}
	x, y, seen := pixel%l.sensor.Cols, pixel/l.sensor.Cols, 0
	for k := -radius; k < radius; k++ {
		for _, at := range [...][2]int{{x + k, y - radius}, {x + radius, y + k}, {x - k, y + radius}, {x - radius, y - k}} {
			if other, ok := l.usedPixel(at[0], at[1]); ok {
				if most, seen = max(most, l.counts[other]), seen+1; !outshines(most) {
					return 0, false
				}
			}
		}
	}
	return most, seen > 2*radius
}

func (l *light) usedPixel(x, y int) (pixel int, ok bool) {
	pixel = y*l.sensor.Cols + x
	return pixel, x >= 0 && y >= 0 && x < l.sensor.Cols && y < l.sensor.Rows && l.uses[pixel] == used
}

// appendSpot adds a hot pixel, and those within its ring that are plainly brighter than the ring.
func (l *light) appendSpot(spots []int, pixel, radius int, ring float64) []int {
	x, y := pixel%l.sensor.Cols, pixel/l.sensor.Cols
	for dy := 1 - radius; dy < radius; dy++ {
		for dx := 1 - radius; dx < radius; dx++ {
			if other, ok := l.usedPixel(x+dx, y+dy); ok && l.counts[other] > ring+3*math.Sqrt(ring)+2 {
				spots = append(spots, other)
			}
		}
	}
	return spots
}
