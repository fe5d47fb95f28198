package python

import (
	"encoding/binary"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/format/sls"
)

// These operations return steps that read the frame at a position.
func init() {
	register("frame reader", func(_ *call, args struct{ Source held[frame.Source] }) (any, error) {
		src := args.Source.value
		meta, pixelType := make([]frame.Meta, 1), src.Info().Type
		read := func(_ *step, pixels []byte, position uint64) (int, error) {
			err := src.Read(int(position), frame.Batch{Pixels: pixels, Meta: meta})
			if err == nil {
				adc.Blank(pixels, pixelType, meta[0].Lost)
			}
			return 0, err
		}
		number := func(_ *step, into []byte, position uint64) (int, error) {
			var meta [1]frame.Meta
			err := frame.ReadMeta(src, int(position), meta[:])
			binary.NativeEndian.PutUint64(into, meta[0].Number)
			return 0, err
		}
		return object{"read": stepOf(read), "number": stepOf(number)}, nil
	})
	register("header reader", func(_ *call, args struct {
		Path string
		sls.Options
	}) (any, error) {
		run, err := sls.OpenHeaders(args.Path, args.Options)
		if err != nil {
			return nil, err
		}
		return object{"run": hold(run), "ports": run.Ports(), "read": stepOf(func(_ *step, headers []byte, position uint64) (int, error) {
			return 0, run.Read(int(position), headers)
		})}, nil
	})
}
