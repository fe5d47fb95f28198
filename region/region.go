// Package region names parts of a sensor, each of which gets a result of its own.
//
// Regions may overlap. So a Set cuts the sensor into zones that do not, and each region is some of those.
// A stage counts every pixel once, for its zone, and adds the zones up afterwards.
package region

import (
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"strconv"

	"github.com/sluice-xray/sluice/frame"
)

// The most regions of each kind in a Set.
const (
	MaxRectangles = 1 << 10
	MaxLabels     = 1 << 16
)

// None is the zone of a pixel that is in no region.
const None = -1

// Region describes a part of the sensor.
type Region struct {
	Name   string `json:"name"` // X0:X1,Y0:Y1, or its label
	Pixels int    `json:"pixels"`
}

// Set is the regions of a sensor.
type Set struct {
	Shape   frame.Shape
	Regions []Region
	Zones   []int32 // of each pixel in row-major order, or None
	Members [][]int // for each zone, the regions that it belongs to
}

// Whole returns the Set whose one region is all of a sensor.
func Whole(sensor frame.Shape) *Set {
	return &Set{sensor, []Region{{"sensor", sensor.Pixels()}}, make([]int32, sensor.Pixels()), [][]int{{0}}}
}

// FromRectangles returns a region for each rectangle, in their order, as far as it lies on the sensor.
func FromRectangles(sensor frame.Shape, rectangles ...image.Rectangle) (*Set, error) {
	if len(rectangles) == 0 || len(rectangles) > MaxRectangles {
		return nil, fmt.Errorf("there must be from 1 to %d rectangles, not %d; a map of labels may have more regions", MaxRectangles, len(rectangles))
	}
	s := &Set{Shape: sensor, Zones: slices.Repeat([]int32{None}, sensor.Pixels())}
	type step struct{ before, region int32 }
	var steps []step // by which each zone was cut from another
	for i, whole := range rectangles {
		r := whole.Intersect(image.Rect(0, 0, sensor.Cols, sensor.Rows))
		if r.Empty() {
			return nil, fmt.Errorf("the region %s has no pixel on a sensor of %d columns (x) and %d rows (y)", nameOf(whole), sensor.Cols, sensor.Rows)
		}
		s.Regions = append(s.Regions, Region{nameOf(r), r.Dx() * r.Dy()})
		cut, from, to := map[int32]int32{}, int32(None-1), int32(0)
		for y := r.Min.Y; y < r.Max.Y; y++ {
			row := s.Zones[y*sensor.Cols:][r.Min.X:r.Max.X]
			for x, zone := range row {
				if zone != from {
					if _, known := cut[zone]; !known {
						cut[zone], steps = int32(len(steps)), append(steps, step{zone, int32(i)})
					}
					from, to = zone, cut[zone]
				}
				row[x] = to
			}
		}
	}
	kept := slices.Repeat([]int32{None}, len(steps))
	for pixel, zone := range s.Zones {
		if zone == None {
			continue
		}
		if kept[zone] == None {
			var regions []int
			for at := zone; at != None; at = steps[at].before {
				regions = append(regions, int(steps[at].region))
			}
			slices.Reverse(regions)
			kept[zone], s.Members = int32(len(s.Members)), append(s.Members, regions)
		}
		s.Zones[pixel] = kept[zone]
	}
	return s, nil
}

func nameOf(r image.Rectangle) string {
	return fmt.Sprintf("%d:%d,%d:%d", r.Min.X, r.Max.X, r.Min.Y, r.Max.Y)
}

// FromLabels returns a region for each whole number above 0 among a sensor's labels, in ascending order.
// A pixel whose label is 0, negative or NaN is in no region.
func FromLabels(sensor frame.Shape, labels []float64) (*Set, error) {
	if len(labels) != sensor.Pixels() {
		return nil, fmt.Errorf("%d labels do not fit %v pixels", len(labels), sensor)
	}
	zones := map[float64]int32{}
	var distinct []float64
	for pixel, label := range labels {
		if _, known := zones[label]; known || !(label > 0) {
			continue
		} else if label != math.Trunc(label) || label > 1<<53 {
			return nil, fmt.Errorf("the label at x = %d, y = %d is %v, and labels are whole numbers", pixel%sensor.Cols, pixel/sensor.Cols, label)
		} else if len(distinct) == MaxLabels {
			return nil, fmt.Errorf("it has more than the limit of %d labels", MaxLabels)
		}
		zones[label], distinct = None, append(distinct, label)
	}
	if len(distinct) == 0 {
		return nil, errors.New("it has no label above 0, and 0 marks the pixels in no region")
	}
	slices.Sort(distinct)
	s := &Set{Shape: sensor, Zones: slices.Repeat([]int32{None}, len(labels))}
	for i, label := range distinct {
		zones[label], s.Members = int32(i), append(s.Members, []int{i})
		s.Regions = append(s.Regions, Region{Name: strconv.FormatFloat(label, 'f', 0, 64)})
	}
	for pixel, label := range labels {
		if label > 0 {
			s.Zones[pixel] = zones[label]
			s.Regions[zones[label]].Pixels++
		}
	}
	return s, nil
}

// Of returns the regions of a pixel, counted in row-major order.
func (s *Set) Of(pixel int) []int {
	if zone := s.Zones[pixel]; zone != None {
		return s.Members[zone]
	}
	return nil
}
