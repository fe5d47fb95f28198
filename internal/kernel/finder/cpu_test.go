package finder

import (
	"math/rand/v2"
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/sluice-xray/sluice/frame"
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

func TestStateIsWholeWhereCoresPartWithinARow(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	r, s := rand.New(rand.NewPCG(9, 9)), flatScene(frame.Shape{Rows: 251, Cols: 203}, 3, 0)
	want := s.start
	want.Hits = make([]uint32, len(want.Base))
	for i := range want.Base {
		want.Offset[i], want.Gate = r.Float32(), append(want.Gate, r.Float32())
	}
	cpu := NewCPU(s.rule, want, 2, false)
	defer cpu.Close()
	if got, err := cpu.State(); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the state came back changed, with the error %v", err)
	}
}
