package python

import (
	"cmp"
	"encoding/json"
	"fmt"
	"sync/atomic"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/job/inputs"
)

func init() {
	register("open", openFrames)
	register("read", readFrames)
	register("numbers", readNumbers)
}

// frames is a sluice.Frames: a range of an open source.
type frames struct {
	frame.Source
	whole frame.Source
	first int // its position in the whole
}

func (f *frames) UnmarshalJSON(text []byte) (err error) {
	var given *struct {
		Source     held[frame.Source]
		First, End int
	}
	if err := json.Unmarshal(text, &given); err != nil || given == nil {
		return err
	}
	if f.whole, f.first = given.Source.value, given.First; given.First == given.End {
		given.First, given.End = 0, 0
	}
	f.Source, err = frame.Slice(given.Source.value, given.First, given.End)
	return cmp.Or(err, offload.AwaitOwner(f.whole))
}

func openFrames(c *call, args struct {
	Paths []string
	Array *ndarray
	format.FrameOptions
}) (_ any, err error) {
	var src frame.Source
	switch {
	case args.Detector != "" && args.Detector != frame.Moench && args.Detector != frame.Jungfrau:
		err = fmt.Errorf("the detector is moench or jungfrau, not %q", args.Detector)
	case args.Array != nil:
		src, err = newArraySource(args.Array, args.Detector)
	default:
		src, err = inputs.Open(args.Paths, args.FrameOptions)
	}
	if err != nil {
		return nil, err
	}
	info := src.Info()
	c.warn(info.Warnings...)
	return object{"source": hold(src), "name": info.Name, "shape": []int{info.Frames, info.Shape.Rows, info.Shape.Cols},
		"dtype": info.Type, "detector": info.Detector, "details": info.Details}, nil
}

// readFrames reads one frame in each Step, with lost packets marked absent.
func readFrames(c *call, args struct {
	Frames frames
	Step   int
	Into   ndarray
}) (any, error) {
	info := args.Frames.Info()
	count, size, pixels := args.Into.Shape[0], info.FrameBytes(), args.Into.memory()
	piece := 1
	if args.Step == 1 {
		piece = max(1, pieceBytes/size)
	}
	advance := c.count("reading", count)
	var done atomic.Int64
	return nil, parallel.Each(c, (count+piece-1)/piece, func(i int) error {
		first, end := i*piece, min(count, (i+1)*piece)
		batch := frame.Batch{Pixels: pixels[first*size : end*size], Meta: make([]frame.Meta, end-first)}
		err := args.Frames.Read(first*args.Step, batch)
		for i, meta := range batch.Meta {
			adc.Blank(batch.Frame(i), info.Type, meta.Lost)
		}
		advance(int(done.Add(int64(end - first))))
		return err
	})
}

func readNumbers(c *call, args struct {
	Frames frames
	Into   array[uint64]
}) (any, error) {
	meta, advance := make([]frame.Meta, 256), c.count("numbers", len(args.Into.values))
	for first := 0; first < len(args.Into.values) && c.Err() == nil; first += len(meta) {
		meta = meta[:min(len(meta), len(args.Into.values)-first)]
		if err := frame.ReadMeta(args.Frames.Source, first, meta); err != nil {
			return nil, err
		}
		for i := range meta {
			args.Into.values[first+i] = meta[i].Number
		}
		advance(first + len(meta))
	}
	return nil, c.Err()
}
