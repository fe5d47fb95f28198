package python

import (
	"encoding/json"
	"fmt"
	"sync/atomic"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/job"
)

func init() {
	Register("open", openFrames)
	Register("read", readFrames)
	Register("numbers", readNumbers)
}

// Frames is a sluice.Frames: a range of an open source.
type Frames struct{ frame.Source }

// pieceBytes is how much is worth a goroutine's while.
const pieceBytes = 512 << 10

// UnmarshalJSON leaves the source nil for None.
func (f *Frames) UnmarshalJSON(text []byte) (err error) {
	var given *struct {
		Source     Held[frame.Source]
		First, End int
	}
	if err := json.Unmarshal(text, &given); err != nil || given == nil {
		return err
	}
	if given.First == given.End {
		given.First, given.End = 0, 0
	}
	if f.Source, err = frame.Slice(given.Source.Value, given.First, given.End); err != nil {
		return err
	}
	return offload.AwaitOwner(given.Source.Value)
}

func openFrames(c *Call, args struct {
	Paths   []string
	Array   *ndarray
	Options job.Reading
}) (_ any, err error) {
	var src frame.Source
	switch {
	case args.Options.Detector != "" && args.Options.Detector != frame.Moench && args.Options.Detector != frame.Jungfrau:
		err = fmt.Errorf("the detector is moench or jungfrau, not %q", args.Options.Detector)
	case args.Array != nil:
		src, err = newArraySource(args.Array, args.Options.Detector)
	default:
		src, err = args.Options.Open(args.Paths...)
	}
	if err != nil {
		return nil, err
	}
	info := src.Info()
	c.Warn(info.Warnings...)
	return Object{"source": Hold(src), "name": info.Name, "shape": []int{info.Frames, info.Shape.Rows, info.Shape.Cols},
		"dtype": info.Type, "detector": info.Detector, "details": info.Details}, nil
}

// readFrames reads one frame in each Step, with lost packets marked absent.
func readFrames(c *Call, args struct {
	Frames Frames
	Step   int
	Into   ndarray
}) (any, error) {
	info := args.Frames.Info()
	count, size, pixels := args.Into.Shape[0], info.FrameBytes(), args.Into.memory()
	piece := 1
	if args.Step == 1 {
		piece = max(1, pieceBytes/size)
	}
	advance := c.Progress("reading", count)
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

func readNumbers(c *Call, args struct {
	Frames Frames
	Into   Array[uint64]
}) (any, error) {
	meta, advance := make([]frame.Meta, 256), c.Progress("numbers", len(args.Into.Values))
	for first := 0; first < len(args.Into.Values) && c.Err() == nil; first += len(meta) {
		meta = meta[:min(len(meta), len(args.Into.Values)-first)]
		if err := frame.ReadMeta(args.Frames.Source, first, meta); err != nil {
			return nil, err
		}
		for i := range meta {
			args.Into.Values[first+i] = meta[i].Number
		}
		advance(first + len(meta))
	}
	return nil, c.Err()
}
