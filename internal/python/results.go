package python

import (
	"encoding/json"
	"unsafe"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/events"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/format/assembly"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/job"
)

// outputs returns those that gather the results that Python keeps, each under its name.
func (c *Call) outputs(keep []string, results Object) (out job.Outputs) {
	gather := func(name, what string) *Block {
		b := c.NewBlock(what)
		results[name] = b
		return b
	}
	out.Assembly = func(record assembly.Record) { results["assembly"] = record }
	for _, name := range keep {
		switch name {
		case "clusters":
			out.Clusters = func(layout cluster.Layout, from frame.Info) cluster.Sink {
				all := newRows(c, layout, from.Frames)
				results[name] = all
				return all
			}
		case "batches":
			out.Clusters = func(cluster.Layout, frame.Info) cluster.Sink {
				return cluster.SinkFunc(func(b *cluster.Batch) error { return yieldBatch(c, b) })
			}
		case "frames":
			frames := gather(name, "the result")
			out.Frames = func(info frame.Info, _ string) (_ frame.Sink, err error) {
				bytes := info.Frames * info.FrameBytes()
				if bytes > checkedBytes {
					err = hostmem.Check("the result", bytes)
				}
				return frame.SinkFunc(func(b frame.Batch) error { return frames.Add(c, b.Pixels, bytes) }), err
			}
		case "events":
			out.Events = &eventRows{call: c, events: gather(name, "the events"), pixels: gather("pixels", "the events' pixels")}
		case "photons":
			out.Photons = gatherPhotons(gather(name, "the photons"))
		case "arrays":
			out.Array = func(name string, a npy.Array) error {
				results[name+" layout"] = Object{"dtype": a.Type, "shape": a.Shape}
				return gather(name, "the result").Add(c, a.Data, len(a.Data))
			}
		case "values":
			values := gather(name, "the result")
			out.Values = func(piece []byte, totalBytes int) error { return values.Add(c, piece, totalBytes) }
		}
	}
	return out
}

// bytesOf is for structs without padding, whose fields are those of a NumPy type.
func bytesOf[T any](rows []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(rows))), len(rows)*int(unsafe.Sizeof(*new(T))))
}

// eventRows builds the two arrays that a file of events has.
type eventRows struct {
	call           *Call
	events, pixels *Block
	first          int // the row of the next pixel
}

func (r *eventRows) Write(f events.Frame) error {
	type row struct {
		frame             uint64
		x, y, energy, max float64
		maxX, maxY        uint32
		first, size       int
	}
	rows, pixels := make([]row, len(f.Events)), []events.Pixel{}
	for i, e := range f.Events {
		rows[i], pixels = row{f.Number, e.X, e.Y, e.Energy, e.Max.Value, e.Max.X, e.Max.Y, r.first + len(pixels), len(e.Pixels)}, append(pixels, e.Pixels...)
	}
	r.first += len(pixels)
	if err := r.events.Add(r.call, bytesOf(rows), 0); err != nil {
		return err
	}
	return r.pixels.Add(r.call, bytesOf(pixels), 0)
}

// addResultsOf adds what a report holds besides its JSON.
func addResultsOf(report job.Report, results Object) error {
	switch r := report.(type) {
	case *job.PedestalReport:
		results["pedestal"] = fieldsOf(r.Pedestal)
	case *job.FindReport:
		results["hits"], results["mask"], results["pedestal"] = PlaneOf(r.Summary.Hits, r.Shape), PlaneOf(r.BadPixels(), r.Shape), fieldsOf(r.Summary.Pedestal)
		return addTables(r.Learnt, results)
	case *job.CalibrateReport:
		results["calibration"] = calibrationOf(r.Calibration)
	case *job.ImageReport:
		return addTables(r.Learnt, results)
	}
	return nil
}

func addTables(tables *eta.Tables, results Object) error {
	if tables == nil {
		return nil
	}
	text, err := json.Marshal(tables)
	results["tables"] = string(text)
	return err
}
