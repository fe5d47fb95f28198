package finder

import (
	"math/rand/v2"
	"reflect"
	"runtime"
	"testing"

	"github.com/sluice-xray/sluice/frame"
)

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
