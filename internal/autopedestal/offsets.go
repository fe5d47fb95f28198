package autopedestal

import (
	"math"

	"github.com/sluice-xray/sluice/internal/kernel/follow"
)

// TellOffsets has each frame's mean distance from the darks passed to tell, or NaN if too few of
// its pixels were quiet. It must come before a back end takes the run.
func (r *Run) TellOffsets(tell func(offset float64)) {
	r.Log = func(f follow.Frame) {
		r.log.add(f)
		level, shift, _ := r.log.rule.Measures(f, r.log.pixels)
		if f.Status != follow.Followed {
			shift = math.NaN()
		}
		tell(level - r.log.zero + shift)
	}
}
