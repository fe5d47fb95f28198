package group_test

import (
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
)

// A cycle goes by the frames' numbers, so a lost frame does not swap on and off.
func Example() {
	frames := []frame.Meta{{Number: 1}, {Number: 2}, {Number: 4}, {Number: 5}, {Number: 6}}
	sorter, _ := group.NewSorter(group.Rule{Kind: group.Cycle, N: 2}, group.Run{Frames: len(frames)})
	_ = sorter.Sort(0, frames, make([]int, len(frames)))
	list, _ := sorter.List()
	for _, g := range list.Groups {
		fmt.Println("phase", g.Value, "has", g.Frames, "frames")
	}
	// Output:
	// phase 0 has 3 frames
	// phase 1 has 2 frames
}
