package autopedestal

import (
	"github.com/sluice-xray/sluice/internal/kernel/follow"
)

// TellOffsets has each frame's mean distance from the darks passed to tell, and whether enough of
// its pixels were quiet to measure that. It must come before a back end takes the run.
func (r *Run) TellOffsets(tell func(offset float64, measured bool)) {
	r.Log = func(f follow.Frame) {
		r.log.add(f)
		level, shift, _ := r.log.rule.Measures(f, r.log.pixels)
		tell(level-r.log.zero+shift, f.Status == follow.Followed)
	}
}
