package events_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice-xray/sluice/events"
	"github.com/sluice-xray/sluice/frame"
)

func ExampleFind() {
	// A track, a photon, and a faint pixel with no seed near it. The pedestal is
	// already subtracted; for raw frames, pass one from pedestal.Measure.
	src, err := frame.FromMemory(frame.Shape{Rows: 4, Cols: 6}, []uint16{
		30, 0, 0, 0, 0, 500,
		0, 140, 0, 0, 0, 0,
		0, 0, 30, 0, 0, 0,
		0, 0, 0, 0, 0, 40,
	})
	if err != nil {
		log.Fatal(err)
	}
	show := func(f events.Frame) error {
		for _, e := range f.Events {
			fmt.Printf("size %d, energy %v, at x=%v, y=%v\n", len(e.Pixels), e.Energy, e.X, e.Y)
		}
		return nil
	}
	options := events.Options{Seed: events.Value(100), Neighbour: events.Value(20)}
	if _, err := events.Find(context.Background(), src, nil, events.SinkFunc(show), options); err != nil {
		log.Fatal(err)
	}
	// Output:
	// size 3, energy 200, at x=1.5, y=1.5
	// size 1, energy 500, at x=5.5, y=0.5
}
