package aare

import (
	"encoding/binary"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/format/sls"
	"github.com/sluice-xray/sluice/internal/python"
)

// These operations return steps that read the frame at a position.
func init() {
	python.Register("frame reader", func(_ *python.Call, args struct{ Source python.Held[frame.Source] }) (any, error) {
		src := args.Source.Value
		meta, pixelType := make([]frame.Meta, 1), src.Info().Type
		read := func(_ *python.Step, pixels []byte, position uint64) (int, error) {
			err := src.Read(int(position), frame.Batch{Pixels: pixels, Meta: meta})
			if err == nil {
				adc.Blank(pixels, pixelType, meta[0].Lost)
			}
			return 0, err
		}
		number := func(_ *python.Step, into []byte, position uint64) (int, error) {
			var meta [1]frame.Meta
			err := frame.ReadMeta(src, int(position), meta[:])
			binary.NativeEndian.PutUint64(into, meta[0].Number)
			return 0, err
		}
		return python.Object{"read": python.StepOf(read), "number": python.StepOf(number)}, nil
	})
	python.Register("header reader", func(_ *python.Call, args struct {
		Path string
		sls.Options
	}) (any, error) {
		run, err := sls.Open(args.Path, args.Options)
		if err != nil {
			return nil, err
		}
		return python.Object{"run": python.Hold(run), "ports": run.Ports(), "read": python.StepOf(func(_ *python.Step, headers []byte, position uint64) (int, error) {
			return 0, run.ReadHeaders(int(position), headers)
		})}, nil
	})
}
