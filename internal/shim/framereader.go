package shim

import (
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/adc"
	"github.com/sluice-xray/sluice/internal/format/sls"
)

// These operations return steps that read the frame at a position.
func init() {
	register("frame reader", func(_ *call, args struct{ Frames frames }) (any, error) {
		meta, pixelType := make([]frame.Meta, 1), args.Frames.Info().Type
		return stepOf(func(_ *step, pixels []byte, position uint64) (int, error) {
			err := args.Frames.Read(int(position), frame.Batch{Pixels: pixels, Meta: meta})
			if err == nil {
				adc.Blank(pixels, pixelType, meta[0].Lost)
			}
			return 0, err
		}), nil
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
