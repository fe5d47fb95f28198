package words

import "testing"

func TestOnlyOneIsSingular(t *testing.T) {
	for count, want := range map[int]string{0: "0 frames are", 1: "1 frame is", 2: "2 frames are", 1001: "1001 frames are"} {
		if got := Count(count, "frame") + " " + Pick(count, "is", "are"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
