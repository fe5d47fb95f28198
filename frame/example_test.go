package frame_test

import (
	"fmt"
	"log"

	"github.com/sluice-xray/sluice/frame"
)

// Take frames from memory, and read one of them back.
func Example() {
	all, err := frame.FromMemory(frame.Shape{Rows: 1, Cols: 3}, []uint16{1, 2, 3, 4, 5, 6, 7, 8, 9})
	if err != nil {
		log.Fatal(err)
	}
	src, err := frame.Slice(frame.WithDetector(all, frame.Jungfrau), 1, 3)
	if err != nil {
		log.Fatal(err)
	}
	info := src.Info()
	batch := frame.NewBatch(info, 1)
	if err := src.Read(0, batch); err != nil {
		log.Fatal(err)
	}
	fmt.Println(info.Frames, info.Detector, "frames of", info.Shape, info.Type)
	fmt.Println("frame", batch.Meta[0].Number, "holds", frame.Values[uint16](batch.Frame(0)))
	// Output:
	// 2 jungfrau frames of 1x3 uint16
	// frame 1 holds [4 5 6]
}
