package aare

import (
	"encoding/json"
	"image"
	"slices"
	"unsafe"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/python"
)

// These operations work on records as a .clust file holds them.
func init() {
	python.Register("selector", newSelector)
	python.Register("reduce", reduceRecords)
	python.Register("etas", measureEtas)
	python.Register("load tables", func(_ *python.Call, args struct{ Tables json.RawMessage }) (any, error) {
		tables := new(eta.Tables)
		return python.Hold(tables), json.Unmarshal(args.Tables, tables)
	})
	python.Register("place", placePhotons)
}

// pieceClusters is how many clusters are worth a goroutine's while.
const pieceClusters = 4096

type recordArgs struct {
	Records python.Array[uint8]
	cluster.Layout
}

// inPieces visits the records on all cores, with the index of each piece's first.
func (a recordArgs) inPieces(c *python.Call, visit func(piece cluster.Frame, first int) error) error {
	bytes, all := pieceClusters*a.RecordBytes(), a.Records.Values
	return parallel.Each(c, (len(all)+bytes-1)/bytes, func(i int) error {
		return visit(cluster.Frame{Layout: a.Layout, Records: all[i*bytes : min(len(all), (i+1)*bytes)]}, i*pieceClusters)
	})
}

// newSelector returns a step that moves the selected records to the front, and counts them.
func newSelector(_ *python.Call, args struct {
	cluster.Layout
	ROI   *[4]int // xmin, xmax, ymin, ymax
	Noise python.Array[float64]
}) (any, error) {
	var selection cluster.Selection
	if r := args.ROI; r != nil {
		selection.ROI = &image.Rectangle{Min: image.Pt(r[0], r[2]), Max: image.Pt(r[1], r[3])}
	}
	if args.Noise.Shape != nil {
		selection.Noise = &cluster.NoiseMap{Shape: args.Noise.Plane(), Values: slices.Clone(args.Noise.Values)}
	}
	return python.StepOf(func(_ *python.Step, records []byte, number uint64) (int, error) {
		kept, err := selection.Filter(cluster.Frame{Number: number, Layout: args.Layout, Records: records})
		return len(kept.Records) / args.RecordBytes(), err
	}), args.Check()
}

func reduceRecords(c *python.Call, args struct {
	recordArgs
	To   int
	Into python.Array[uint8]
}) (any, error) {
	layout, err := args.Reduced(args.To)
	if err != nil {
		return nil, err
	}
	return nil, args.inPieces(c, func(piece cluster.Frame, first int) error {
		var reduced cluster.Batch
		reduced.Reset(layout)
		reduced.Append(piece)
		copy(args.Into.Values[first*layout.RecordBytes():], reduced.Frame(0).Records)
		return nil
	})
}

// etaRow is a row of the array that aare's calculate_eta2 returns.
type etaRow[Sum int32 | float32 | float64] struct {
	X, Y   float64
	Corner int32
	Sum    Sum
}

func etaRows[Sum int32 | float32 | float64](bytes python.Array[uint8]) []etaRow[Sum] {
	return unsafe.Slice((*etaRow[Sum])(unsafe.Pointer(unsafe.SliceData(bytes.Values))), len(bytes.Values)/int(unsafe.Sizeof(etaRow[Sum]{})))
}

type etaArgs struct {
	recordArgs
	Method eta.Method
	Sum    frame.Type
	Into   python.Array[uint8]
}

func measureEtas(c *python.Call, args etaArgs) (any, error) {
	switch args.Sum {
	case frame.Int32:
		return nil, fillEtas[int32](c, args)
	case frame.Float32:
		return nil, fillEtas[float32](c, args)
	}
	return nil, fillEtas[float64](c, args)
}

func fillEtas[Sum int32 | float32 | float64](c *python.Call, args etaArgs) error {
	rows := etaRows[Sum](args.Into)
	return args.inPieces(c, func(piece cluster.Frame, first int) error {
		var scratch [256]eta.Value // stays in the first-level cache
		into := rows[first:]
		for piece.Records = range slices.Chunk(piece.Records, len(scratch)*args.RecordBytes()) {
			values, err := args.Method.Append(scratch[:0], piece)
			if err != nil {
				return err
			}
			for i, v := range values {
				into[i] = etaRow[Sum]{v.X, v.Y, int32(v.Corner), Sum(v.Sum)}
			}
			into = into[len(values):]
		}
		return nil
	})
}

// placePhotons puts x and y in the first two of each three values of Into.
func placePhotons(c *python.Call, args struct {
	recordArgs
	Etas   python.Array[uint8]
	Tables []python.Held[*eta.Tables]
	Which  python.Array[int64] // of the tables, for each cluster
	Into   python.Array[float64]
}) (any, error) {
	values, into := etaRows[float64](args.Etas), args.Into.Values
	return nil, args.inPieces(c, func(piece cluster.Frame, first int) error {
		for i := first; i < first+piece.Len(); i++ {
			value := eta.Value{X: values[i].X, Y: values[i].Y, Corner: int(values[i].Corner), Sum: values[i].Sum}
			into[3*i], into[3*i+1] = args.Tables[args.Which.Values[i]].Value.Place(piece.At(i-first), value)
		}
		return nil
	})
}
