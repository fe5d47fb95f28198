package session

import (
	"slices"
	"testing"
	"time"
)

func TestSpaceIsToldWhenItWillLastUnderAMinute(t *testing.T) {
	for name, c := range map[string]struct {
		free, grown func(second int64) int64
		want        []time.Duration
	}{
		"a recording":     {func(s int64) int64 { return 100 - s }, func(s int64) int64 { return s }, []time.Duration{59, 29}},
		"on a small disk": {func(s int64) int64 { return max(0, 5-s) }, func(s int64) int64 { return min(s, 5) }, []time.Duration{4}},
		"another program": {func(s int64) int64 { return 100 - s }, func(int64) int64 { return 0 }, []time.Duration{59, 29}},
		"a histogram":     {func(s int64) int64 { return 20 - min(s, 2) }, func(int64) int64 { return 0 }, nil},
	} {
		var watch spaceWatch
		var told []time.Duration
		for second := range int64(100) {
			if lasts, short := watch.add(spaceSample{time.Unix(second, 0), c.free(second) << 30, c.grown(second) << 30}); short {
				told = append(told, lasts.Round(time.Second)/time.Second)
			}
		}
		if !slices.Equal(told, c.want) {
			t.Errorf("%s: told at %d s, want %d", name, told, c.want)
		}
	}
}
