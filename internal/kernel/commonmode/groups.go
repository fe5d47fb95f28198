// Package commonmode estimates the shift that all pixels of a readout group
// share in one frame.
//
// The shift is the lower median of the group's present values, each rounded to
// a quarter of an ADU. That is an order statistic of integers, so no order of
// summing can change it. Photons hardly move it while they cover well under
// half of a group.
package commonmode

import (
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
)

const (
	// leastGroup is the smallest group that may be asked for: in a smaller one
	// a single photon could be the median.
	leastGroup = 16
	// leastPresent is the fewest present pixels for which a group is corrected.
	leastPresent = 8
)

// Group returns the shape of the groups that a setting names in a frame: "row",
// "column", "frame" or ROWSxCOLS. Groups tile the frame from its first pixel,
// and are cut at its edges. The empty setting gives the zero shape.
func Group(setting string, shape frame.Shape) (frame.Shape, error) {
	var group frame.Shape
	switch setting {
	case "":
		return group, nil
	case "row":
		group = frame.Shape{Rows: 1, Cols: shape.Cols}
	case "column":
		group = frame.Shape{Rows: shape.Rows, Cols: 1}
	case "frame":
		group = shape
	default:
		block, err := frame.ParseShape(setting)
		if err != nil {
			return group, fmt.Errorf("the common mode is row, column, frame or a block's ROWSxCOLS, not %q", setting)
		}
		group = frame.Shape{Rows: min(block.Rows, shape.Rows), Cols: min(block.Cols, shape.Cols)}
	}
	if group.Pixels() < leastGroup {
		return group, fmt.Errorf("common mode %q has groups of %s, and needs at least %d", setting, words.Count(group.Pixels(), "pixel"), leastGroup)
	}
	return group, nil
}
