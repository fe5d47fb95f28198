package sum

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/parallel"
)

// Add adds another result to this one, and may take over its planes. Groups match as in group.Merge.
// The sums are exact, and so the same in any order, unless the floats in one pixel span more than 2⁵⁰.
// A pixel that only one of the two masks is absent in that one's frames. After an error, both are as they were.
func (r *Result) Add(other *Result) error {
	if err := cmp.Or(r.Check(), other.Check(), r.checkSame(other)); err != nil {
		return err
	}
	list, places, err := group.Merge(r.List, other.List)
	if err != nil {
		return err
	}
	all := Result{Description: r.Description}
	all.List, all.Frames = list, r.Frames+other.Frames
	all.AbsentValues, all.SaturatedValues = r.AbsentValues+other.AbsentValues, r.SaturatedValues+other.SaturatedValues
	if !list.IsGrouped() {
		places = [][]int{{0}, {0}}
	}
	if err := checkRoom(&all, r, other); err != nil {
		return err
	}
	for pixel := 0; pixel < min(len(r.Masked), len(other.Masked)); pixel++ {
		if r.Masked[pixel] && other.Masked[pixel] {
			if all.Masked == nil {
				all.Masked = make([]bool, len(r.Masked))
			}
			all.Masked[pixel] = true
		}
	}
	if r.Images != nil {
		all.Images = make([]Image, all.Len())
	}
	if r.Moments != nil {
		all.Moments = make([]Moments, all.Len()*len(all.Regions))
	}
	all.gather(r, places[0])
	all.gather(other, places[1])
	*r = all
	return nil
}

func (r *Result) checkSame(other *Result) error {
	switch {
	case r.Shape != other.Shape:
		return fmt.Errorf("one is of %v pixels, and another of %v", r.Shape, other.Shape)
	case r.Quantity != other.Quantity:
		return fmt.Errorf("one is a sum of the kind %q, and another of the kind %q", r.Quantity, other.Quantity)
	case r.Whole != other.Whole:
		return errors.New("one is a sum of whole numbers, and another of floats")
	case r.PhotonEnergy != other.PhotonEnergy:
		return fmt.Errorf("one counts photons of %v keV, and another of %v keV", r.PhotonEnergy, other.PhotonEnergy)
	case !slices.Equal(r.Regions, other.Regions) || (r.Moments == nil) != (other.Moments == nil):
		return errors.New("they do not have the same regions")
	case (r.Images == nil) != (other.Images == nil):
		return errors.New("one has images, and another has none")
	}
	return nil
}

func checkRoom(all *Result, parts ...*Result) error {
	var bound uint64
	for _, part := range parts {
		var largest uint64
		for _, im := range part.Images {
			for _, value := range im.Whole {
				largest = max(largest, uint64(max(value, -value)))
			}
		}
		bound += largest
	}
	if bound > math.MaxInt64 || all.Frames > math.MaxUint32 {
		return fmt.Errorf("together they may not fit in 64 bits, or have more than %d frames", uint32(math.MaxUint32))
	}
	return nil
}

// gather adds each group of a part at its place.
func (r *Result) gather(part *Result, places []int) {
	var unmasked []int
	for pixel, masked := range part.Masked {
		if masked && (r.Masked == nil || !r.Masked[pixel]) {
			unmasked = append(unmasked, pixel)
		}
	}
	r.AbsentValues += int64(len(unmasked)) * part.Frames
	for g, place := range places {
		for i, regions := 0, len(r.Regions); r.Moments != nil && i < regions; i++ {
			r.Moments[place*regions+i].add(&part.Moments[g*regions+i])
		}
		if r.Images == nil {
			continue
		}
		im := &r.Images[place]
		im.add(part.Images[g])
		for i := 0; i < len(unmasked) && part.FramesOf(g) > 0; i++ {
			if len(im.Absent) == 0 {
				im.Absent = make([]uint32, r.Shape.Pixels())
			}
			im.Absent[unmasked[i]] += uint32(part.FramesOf(g))
		}
	}
}

func (im *Image) add(other Image) {
	if len(im.Whole)+len(im.Real) == 0 {
		*im = other
		return
	}
	im.Whole, im.Absent = addPlanes(im.Whole, other.Whole), addPlanes(im.Absent, other.Absent)
	if len(im.Real) == 0 {
		return
	} else if len(im.Rest) == 0 {
		im.Rest = make([]float64, len(im.Real))
	}
	parallel.Split(len(im.Real), func(first, end int) {
		for pixel, rest := first, 0.0; pixel < end; pixel++ {
			if len(other.Rest) > 0 {
				rest = other.Rest[pixel]
			}
			addExactly(&im.Real[pixel], &im.Rest[pixel], other.Real[pixel], rest)
		}
	})
	im.dropRest()
}

func (im *Image) dropRest() {
	if !slices.ContainsFunc(im.Rest, func(rest float64) bool { return rest != 0 }) {
		im.Rest = nil
	}
}

func addPlanes[T int64 | uint32](sums, other []T) []T {
	if len(sums) == 0 {
		return other
	}
	for pixel, value := range other {
		sums[pixel] += value
	}
	return sums
}
