package finder

import (
	"testing"
	"time"

	"github.com/sluice-xray/sluice/internal/engine/pipeline"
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

func TestValuesAreNarrowedOnlyWhileTheLinkBinds(t *testing.T) {
	engines := []string{pipeline.Upload, pipeline.Kernel, pipeline.Download, pipeline.Read}
	for times, want := range map[[4]time.Duration]int32{
		{4, 5, 9, 1}: 10, {10, 5, 9, 1}: 10, // the download binds, or slows the upload
		{20, 5, 9, 1}: 0, {4, 12, 9, 1}: 0, {4, 5, 9, 900}: 0,
	} {
		n, slot := newNarrowing(shares/2), new(pipeline.Slot)
		for i, spent := range times {
			slot.Record(engines[i], time.Time{}, time.Time{}.Add(spent*time.Microsecond))
		}
		for range shares {
			n.learn(slot)
		}
		if got := n.frames(10); got != want {
			t.Errorf("times of %v narrow %d frames of 10", times, got)
		}
	}
}
