package finder

import (
	"testing"
	"time"
)

func TestBandsFollowTheirThreadsSpeeds(t *testing.T) {
	for want, paces := range map[[3]int][3]time.Duration{{40, 40, 40}: {1, 1, 1}, {48, 24, 48}: {1, 2, 1}, {4, 112, 4}: {900, 1, 900}} {
		bands := []*band{{top: 0, bottom: 40}, {top: 40, bottom: 80}, {top: 80, bottom: 120}}
		for range 3 {
			for i, b := range bands {
				b.worked = time.Duration(b.bottom-b.top) * paces[i] * leastTiming
			}
			balance(bands)
		}
		if got := [3]int{bands[0].bottom - bands[0].top, bands[1].bottom - bands[0].bottom, bands[2].bottom - bands[1].bottom}; got != want {
			t.Errorf("paces of %v give %v rows, want %v", paces, got, want)
		}
	}
}
