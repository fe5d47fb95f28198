package timeline_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice-xray/sluice/sim/ring"
)

// A measured run's Summary has the same Timeline as this simulated one.
func Example() {
	result, err := ring.Run(context.Background(), ring.Default(ring.None))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(result.Timeline.Explain())
	// Output:
	// engine     busy µs/iteration  of run
	// compute             20.00     91%
	// issue                1.00      5%
	// The bottleneck is compute: its floor is 20.00 µs per iteration. The run took 21.88, and so reached 91% of the floor's rate.
}
