package finder

import (
	"math"
	"time"
)

// leastTiming is how long a band works before its pace counts.
const leastTiming = 200 * time.Microsecond

// balance gives each band rows in proportion to its recent speed. All go at the
// pace of the slowest, and threads differ: by their kind of core, by who shares
// it, and by the photons in their rows.
func balance(bands []*band) {
	var worked time.Duration
	for _, b := range bands {
		worked += b.worked
	}
	if worked < leastTiming*time.Duration(len(bands)) {
		return
	}
	speeds := 0.0
	for _, b := range bands {
		pace := float64(max(1, b.worked)) / float64(worked) / float64(b.bottom-b.top)
		if b.pace != 0 {
			// A thread that was interrupted once is not slow.
			pace = (b.pace + min(pace, 2*b.pace)) / 2
		}
		b.pace, b.worked = pace, 0
		speeds += 1 / pace
	}
	rows, top, through := bands[len(bands)-1].bottom, 0, 0.0
	for i, b := range bands {
		through += 1 / b.pace
		bottom := int(math.Round(float64(rows) * through / speeds))
		b.top, b.bottom = top, min(max(bottom, top+leastBandRows), rows-leastBandRows*(len(bands)-1-i))
		top = b.bottom
	}
}
