package h5

import (
	"bufio"
	"encoding/binary"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/format/hdf5/compose"
)

// FinishGroupImages completes a NeXus file whose values follow compose.Start. Their axes are the groups,
// perhaps the energy windows, and the bins. Where each group is one number, those are the first axis's values.
func FinishGroupImages(file compose.Target, info frame.Info, dims []int, list group.List) error {
	f := newFile("images")
	addEntry(f, plotGroup, "data")
	f.Stretch(framesDataset, info.Type, dims, compose.Head)
	describeValues(f, info)
	axes := append(slices.Repeat([]string{"."}, len(dims)-2), "y", "x")
	for i, axis := range []string{"/y", "/x"} {
		addSteps(f, plotGroup+axis, dims[len(dims)-2+i], 0, 0.5, 1/info.Details[ZoomDetail].(float64))
		f.Attribute(plotGroup+axis, "units", "pixel")
	}
	if len(list.Columns) == 1 && !slices.ContainsFunc(list.Groups, func(g group.Group) bool { return !g.Value[0].IsNumber }) {
		axes[0] = "group"
		f.Array(plotGroup+"/group", frame.Float64, dims[:1], func(w *bufio.Writer) {
			for _, g := range list.Groups {
				_, _ = w.Write(binary.LittleEndian.AppendUint64(w.AvailableBuffer(), math.Float64bits(g.Value[0].Float())))
			}
		})
		f.Attribute(plotGroup+"/group", "long_name", list.Columns[0])
	}
	setAxes(f, plotGroup, axes...)
	return f.Finish(file, compose.Head+int64(info.Frames)*int64(info.FrameBytes()))
}
