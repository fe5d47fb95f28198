package sum_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/region"
	"github.com/sluice-xray/sluice/sum"
)

func ExampleFrames() {
	// Four frames of two pixels, with the laser on in every other one.
	shape := frame.Shape{Rows: 1, Cols: 2}
	src, err := frame.FromMemory(shape, []uint16{10, 20, 11, 22, 10, 20, 11, 22})
	if err != nil {
		log.Fatal(err)
	}
	phases, err := group.NewSorter(group.Rule{Kind: group.Cycle, N: 2}, group.RunOf(src))
	if err != nil {
		log.Fatal(err)
	}
	sums, _, err := sum.Frames(context.Background(), src, sum.Options{Wanted: sum.Wanted{Groups: phases, Regions: region.Whole(shape)}})
	if err != nil {
		log.Fatal(err)
	}
	for i, g := range sums.Groups {
		fmt.Println("phase", g.Value, sums.Images[i].Whole, sums.Region(i, 0).Sum)
	}
	// Output:
	// phase 0 [20 40] 60
	// phase 1 [22 44] 66
}
