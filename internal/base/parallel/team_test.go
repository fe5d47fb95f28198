package parallel

import (
	"strings"
	"testing"
)

func TestPanicOfAnyMemberReachesRun(t *testing.T) {
	for faulty := range 4 {
		team := NewTeam(4)
		caught := Catch(func() {
			team.Run(func(member int) {
				team.Meet(member)
				if member == faulty {
					panic("the first cause")
				}
				team.Meet(member)
			})
		})
		team.Close()
		if caught == nil || !strings.HasPrefix(caught.Error(), "the first cause") {
			t.Errorf("member %d panicked, and Run gave %v", faulty, caught)
		}
	}
}
