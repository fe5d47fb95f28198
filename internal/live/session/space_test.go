package session

import (
	"slices"
	"testing"
	"time"
)

func TestSpaceIsToldWhenItWillLastUnderAMinute(t *testing.T) {
	var filling, steady spaceWatch
	var told []time.Duration
	for second := range int64(100) {
		now := time.Unix(second, 0)
		if lasts, short := filling.add(now, (100-second)<<30); short {
			told = append(told, lasts.Round(time.Second))
		}
		if _, short := steady.add(now, 1); short {
			t.Error("a full disk to which nothing is written was told")
		}
	}
	if want := []time.Duration{59 * time.Second, 29 * time.Second}; !slices.Equal(told, want) {
		t.Errorf("told at %v, want %v", told, want)
	}
}
