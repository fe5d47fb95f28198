package cube

import (
	"bufio"
	"encoding/binary"
	"io"
	"unsafe"

	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/npy"
)

// resultBytes is the memory that the fit of one curve takes.
const resultBytes = int(unsafe.Sizeof(fit.Result{}))

// WriteResults writes a structured .npy with a record for each pixel.
func (c *Cube) WriteResults(w io.Writer, model fit.Model, results []fit.Result) error {
	var fields []npy.Field
	names := model.Parameters()
	for _, suffix := range []string{"", "_error"} {
		for _, name := range names {
			fields = append(fields, npy.Field{Name: name + suffix, Type: frame.Float64})
		}
	}
	fields = append(fields, npy.Field{Name: "chi2", Type: frame.Float64}, npy.Field{Name: "points", Type: frame.Uint32}, npy.Field{Name: "status", Type: frame.Uint32})

	// The buffer keeps the first error for Flush.
	out := bufio.NewWriterSize(w, 1<<16)
	_, _ = out.Write(npy.RecordHeader(fields, int64(c.Shape[0]), c.Shape[1:]...))
	var numbers []float64
	var record []byte
	for i := range results {
		r := &results[i]
		numbers = append(append(append(numbers[:0], r.Values[:len(names)]...), r.Errors[:len(names)]...), r.Cost)
		record = binary.LittleEndian.AppendUint32(append(record[:0], unsafeslice.Bytes(numbers)...), uint32(r.Points))
		record = binary.LittleEndian.AppendUint32(record, uint32(r.Status))
		_, _ = out.Write(record)
	}
	return out.Flush()
}
