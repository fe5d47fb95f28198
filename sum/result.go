package sum

import (
	"errors"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/region"
)

// Quantity says what was added up.
type Quantity string

// The quantities.
const (
	Raw        Quantity = "raw"        // the values as they are stored
	Subtracted Quantity = "subtracted" // less the pedestal
	Energy     Quantity = "energy"     // keV
	Counts     Quantity = "counts"     // each pixel's energy as a whole number of photons
	Photons    Quantity = "photons"    // placed photons
)

func (q Quantity) isPoisson() bool { return q == Counts || q == Photons }

// Description is all of a Result but its arrays.
type Description struct {
	group.List
	Shape        frame.Shape     `json:"sensor"`
	Quantity     Quantity        `json:"quantity"`
	Whole        bool            `json:"whole"` // the images have Whole, not Real
	PhotonEnergy float64         `json:"photon_energy,omitempty"`
	Regions      []region.Region `json:"regions,omitempty"`
	Frames       int64           `json:"frames"` // that were added, so without those in no group
	// AbsentValues counts the values of unmasked pixels that those frames lack, for any cause.
	AbsentValues int64 `json:"absent_values"`
	// SaturatedValues counts those that were left out for being too high, in all frames that were read.
	SaturatedValues int64 `json:"saturated_values"`
}

// Len returns the number of groups, which is 1 without any.
func (d Description) Len() int {
	if !d.IsGrouped() {
		return 1
	}
	return len(d.Groups)
}

// FramesOf returns the number of frames in a group.
func (d Description) FramesOf(group int) int64 {
	if !d.IsGrouped() {
		return d.Frames
	}
	return d.Groups[group].Frames
}

// Result is the sums of a run, with the groups in the order of its List. A file that keeps all its fields can be added to another.
type Result struct {
	Description
	Masked  []bool    // the pixels that are left out of every frame, and whose sums are 0; nil if none is
	Images  []Image   // of each group, or nil
	Moments []Moments // of each group and then each region, or nil
}

// Image is the sums of one group, in row-major planes.
type Image struct {
	Whole []int64   // or nil
	Real  []float64 // or nil
	// Rest is what Real has rounded away. Only Result.Add needs it, and it is nil if it would be all 0.
	Rest []float64
	// Absent counts the group's frames that lack each unmasked pixel. It is nil if none lacks any.
	Absent []uint32
}

// Check returns an error if a Result from a file contradicts itself.
func (r *Result) Check() error {
	if err := errors.Join(r.Shape.Check(), r.CheckGroups()); err != nil {
		return err
	}
	pixels := r.Shape.Pixels()
	fits := func(length int) bool { return length == 0 || length == pixels }
	misfits := func(im Image) bool {
		return len(im.Whole)+len(im.Real) != pixels || r.Whole != (len(im.Whole) == pixels) || !fits(len(im.Real)) || !fits(len(im.Rest)) || !fits(len(im.Absent))
	}
	if r.Frames < 0 || !fits(len(r.Masked)) || r.Images != nil && len(r.Images) != r.Len() || slices.ContainsFunc(r.Images, misfits) ||
		r.Moments != nil && len(r.Moments) != r.Len()*len(r.Regions) {
		return errors.New("its sums do not fit its sensor, its groups or its regions")
	}
	return nil
}

// Present returns how many of a group's frames had a pixel. It needs Images.
func (r *Result) Present(group, pixel int) int64 {
	return presentOf(r.FramesOf(group), r.Masked, r.Images[group].Absent, pixel)
}

func presentOf(frames int64, masked []bool, absent []uint32, pixel int) int64 {
	if len(masked) > 0 && masked[pixel] {
		return 0
	} else if len(absent) > 0 {
		return frames - int64(absent[pixel])
	}
	return frames
}

// Mean fills a plane with each pixel's mean over those frames of a group that had it, or with NaN if none had.
func (r *Result) Mean(group int, into []float64) {
	im, frames := r.Images[group], r.FramesOf(group)
	for pixel := range into[:r.Shape.Pixels()] {
		switch present := float64(presentOf(frames, r.Masked, im.Absent, pixel)); {
		case present <= 0:
			into[pixel] = math.NaN()
		case r.Whole:
			into[pixel] = float64(im.Whole[pixel]) / present
		default:
			into[pixel] = im.Real[pixel] / present
		}
	}
}

// Region returns a region's value in a group. It needs Moments.
func (r *Result) Region(group, region int) Value {
	return r.Moments[group*len(r.Regions)+region].value(r.Quantity.isPoisson())
}
