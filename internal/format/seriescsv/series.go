// Package seriescsv writes and reads a series: the value of each region for each frame or group,
// as a plain CSV with a JSON beside it.
package seriescsv

import (
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

// Kind is that of the JSON, and what the journal of a series says that it holds.
const Kind = "series"

// Region is a part of the sensor.
type Region struct {
	// Number stands in the column "region": a label, or else the region's place, counted from 0. A name may have a comma.
	Number uint64 `json:"number"`
	Name   string `json:"name"`
	Pixels int    `json:"pixels"`
}

// Layout is what is known of a series before its first row.
type Layout struct {
	Quantity string   `json:"quantity"`
	Unit     string   `json:"unit"`
	Mean     bool     `json:"mean"` // a value is that of one frame, not the sum over a group
	Regions  []Region `json:"regions"`
	Windows  []string `json:"energy_windows,omitempty"` // as LO:HI
	// List has a group for each Point. It is zero if the points are frames.
	group.List
}

// Cells returns how many rows each Point has: for each region, one for each window.
func (l Layout) Cells() int { return len(l.Regions) * max(1, len(l.Windows)) }

// Description is the JSON beside a series.
type Description struct {
	sidecar.Header
	Layout
	CSVColumns []string         `json:"columns"`
	Points     int64            `json:"points"`
	Settings   json.RawMessage  `json:"settings,omitempty"`
	Summary    json.RawMessage  `json:"summary,omitempty"`
	CutShort   *output.CutShort `json:"cut_short,omitempty"`
}

// NoTimestamp is that of a frame without one, as NumPy's NaT.
const NoTimestamp = math.MinInt64

// Point is a frame or a group. Python has a type with the same fields.
type Point struct {
	Frame     uint64 // the number of its first frame, if it has one
	Timestamp int64  // of that frame, in nanoseconds
	Frames    int64
}

// Cell is what a region holds at a Point. What is not known is NaN. Python has a type with the same fields.
type Cell struct {
	Value, Error float64
	Pixels       float64 // that are not masked
	Present      float64 // the share of the Value that was measured, and not estimated for absent pixels
	// PerPixel is the mean of one pixel in one frame.
	PerPixel, PerPixelError float64
	// Saturated counts the values that were too high to measure. With any, Value and PerPixel are only lower bounds.
	Saturated float64
}

// Table is a whole series.
type Table struct {
	Description
	Points []Point
	Cells  []Cell // (points, regions, windows)
}

var (
	pointColumns = []string{"frame", "timestamp", "frames"}
	cellColumns  = []string{"value", "error", "pixels", "present", "per_pixel", "per_pixel_error", "saturated"}
)

// columns returns the names of the header row. Ours never change, so a group's column gives way.
func (l Layout) columns() []string {
	own := append(slices.Clone(pointColumns), "region")
	if len(l.Windows) > 1 {
		own = append(own, "window")
	}
	own = append(own, cellColumns...)
	names := slices.Clone(l.Columns)
	for i, name := range names {
		isName := func(other string) bool { return strings.EqualFold(strings.ReplaceAll(name, " ", "_"), other) }
		for clashes := slices.ContainsFunc(own, isName); clashes; clashes = slices.ContainsFunc(names, isName) {
			name = "group_" + name
		}
		names[i] = name
	}
	return append(names, own...)
}
