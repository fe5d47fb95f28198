package sls

import (
	"encoding/json"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
)

// ModuleShape is that of a JUNGFRAU module.
var ModuleShape = frame.Shape{Rows: moduleRows, Cols: moduleCols}

// Modules says where the pixels of a JUNGFRAU's modules lie in its frames.
type Modules struct{ layout layout }

// ModulesOf takes the detector's size, the ROI and the gaps from a source's
// details. Without those, the frames must be whole modules.
func ModulesOf(info frame.Info) (Modules, error) {
	var d struct {
		Geometry frame.Shape    `json:"geometry"`
		Port     frame.Shape    `json:"port_shape"`
		ROI      map[string]int `json:"roi"`
		Gaps     bool           `json:"gap_pixels"`
		PixelMap string         `json:"pixel_map"`
	}
	// Details are Go values in a run, and decoded JSON in a converted one.
	text, err := json.Marshal(info.Details)
	if err == nil {
		err = json.Unmarshal(text, &d)
	}
	if err != nil {
		return Modules{}, fmt.Errorf("%s: its geometry cannot be read: %w", info.Name, err)
	}
	if d.PixelMap != "" {
		return Modules{}, fmt.Errorf("the pixels of %s are reordered by a pixel map", info.Name)
	}
	whole := info.Shape
	if d.ROI != nil || d.Gaps {
		whole = frame.Shape{Rows: d.Geometry.Rows * d.Port.Rows, Cols: d.Geometry.Cols * d.Port.Cols}
	}
	all := image.Rect(0, 0, whole.Cols, whole.Rows)
	l := layout{view: all, gaps: d.Gaps, master: &master{
		detector: frame.Jungfrau, port: ModuleShape, grid: image.Pt(whole.Cols/moduleCols, whole.Rows/moduleRows),
	}}
	if d.ROI != nil {
		l.view = image.Rect(d.ROI["x_start"], d.ROI["y_start"], d.ROI["x_end"], d.ROI["y_end"])
	}
	if whole.Check() != nil || whole.Rows%moduleRows != 0 || whole.Cols%moduleCols != 0 || l.view.Empty() || !l.view.In(all) || l.shape() != info.Shape {
		return Modules{}, fmt.Errorf("the %v frames of %s are not made of modules of %v", info.Shape, info.Name, ModuleShape)
	}
	return Modules{l}, nil
}

// Count returns the number of modules in the whole detector.
func (m Modules) Count() int { return m.layout.grid.X * m.layout.grid.Y }

// NewPlane returns a frame of NaN.
func (m Modules) NewPlane() []float64 {
	return slices.Repeat([]float64{math.NaN()}, m.layout.shape().Pixels())
}

// Place copies what the frames show of a module's values into a plane.
func (m Modules) Place(plane []float64, module int, values []float64) {
	for _, p := range m.layout.pieces(module) {
		copy(plane[p.placed:p.placed+p.n], values[p.sent:])
	}
}
