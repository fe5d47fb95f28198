package profile

import (
	"context"
	"iter"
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
	masked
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
	for pixel, bad := range in.Mask.Bad {
		if bad {
			l.uses[pixel] = masked
		}
	}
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

func (l *light) isMasked(x, y float64) bool {
	return x >= 0 && y >= 0 && x < float64(l.sensor.Cols) && y < float64(l.sensor.Rows) && l.uses[l.pixelAt(x, y)] == masked
}

// maskHotSpots leaves out the pixels that are far brighter than all in a ring around them, and returns their number.
// A line or an edge always crosses such a ring.
func (l *light) maskHotSpots() int {
	spots := map[int]bool{}
	for pixel, count := range l.counts {
		for _, radius := range [...]int{2, 5} {
			if outshines(count, 0) && !spots[pixel] && l.outshinesRing(pixel, radius) {
				l.addSpot(spots, pixel, radius)
			}
		}
	}
	for pixel := range spots {
		l.counts[pixel], l.uses[pixel] = 0, hot
	}
	l.sample = slices.DeleteFunc(l.sample, func(p place) bool { return l.uses[l.pixelAt(float64(p.x), float64(p.y))] != used })
	return len(spots)
}

func outshines(count, other float64) bool { return count > 3*other+5*math.Sqrt(other)+7 }

// ring yields the counts of the used pixels at a distance along x or y.
func (l *light) ring(pixel, radius int) iter.Seq[float64] {
	return func(yield func(float64) bool) {
		x, y := pixel%l.sensor.Cols, pixel/l.sensor.Cols
		for k := -radius; k < radius; k++ {
			for _, at := range [...][2]int{{x + k, y - radius}, {x + radius, y + k}, {x - k, y + radius}, {x - radius, y - k}} {
				if other, ok := l.usedPixel(at[0], at[1]); ok && !yield(l.counts[other]) {
					return
				}
			}
		}
	}
}

func (l *light) outshinesRing(pixel, radius int) bool {
	seen := 0
	for other := range l.ring(pixel, radius) {
		if seen++; !outshines(l.counts[pixel], other) {
			return false
		}
	}
	return seen > 2*radius
}

func (l *light) mostInRing(pixel, radius int) (most float64) {
	for count := range l.ring(pixel, radius) {
		most = max(most, count)
	}
	return most
}

func (l *light) usedPixel(x, y int) (pixel int, ok bool) {
	pixel = y*l.sensor.Cols + x
	return pixel, x >= 0 && y >= 0 && x < l.sensor.Cols && y < l.sensor.Rows && l.uses[pixel] == used
}

// addSpot adds a hot pixel, and those around it that are plainly brighter than where its glow ends.
func (l *light) addSpot(spots map[int]bool, pixel, radius int) {
	const widest = 32
	ring := l.mostInRing(pixel, radius)
	for ; radius < widest; radius += 2 {
		further := l.mostInRing(pixel, radius+2)
		if further+2*math.Sqrt(further)+1 >= ring {
			break
		}
		ring = further
	}
	x, y := pixel%l.sensor.Cols, pixel/l.sensor.Cols
	for dy := 1 - radius; dy < radius; dy++ {
		for dx := 1 - radius; dx < radius; dx++ {
			if other, ok := l.usedPixel(x+dx, y+dy); ok && l.counts[other] > ring+math.Sqrt(ring)+1 {
				spots[other] = true
			}
		}
	}
}
