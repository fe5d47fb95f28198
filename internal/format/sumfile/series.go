package sumfile

import (
	"strconv"

	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/format/seriescsv"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/sum"
)

// LayoutOf returns that of the series of such results.
func LayoutOf(d sum.Description, f Facts) seriescsv.Layout {
	l := seriescsv.Layout{Quantity: string(d.Quantity), Unit: f.Unit, Mean: f.Mean, Windows: f.Windows, List: d.List}
	for i, r := range d.Regions {
		number, err := strconv.ParseUint(r.Name, 10, 64)
		if err != nil {
			number = uint64(i)
		}
		l.Regions = append(l.Regions, seriescsv.Region{Number: number, Name: r.Name, Pixels: r.Pixels})
	}
	return l
}

// CellOf returns a region's sum or, if that is asked for, its mean for one frame.
func CellOf(v sum.Value, mean bool) seriescsv.Cell {
	c := seriescsv.Cell{Value: v.Sum, Error: v.Error, Pixels: v.Pixels, Present: v.Present, Saturated: float64(v.Saturated)}
	if c.PerPixel, c.PerPixelError = v.Mean(); mean {
		c.Value, c.Error = v.Sum/float64(v.Frames), v.Error/float64(v.Frames)
	}
	return c
}

// SeriesOf returns the regions' values in each group, of one result or of one for each window. Without groups it has one point.
func SeriesOf(results []*sum.Result, f Facts) *seriescsv.Table {
	first := results[0]
	t := &seriescsv.Table{Description: seriescsv.Description{Header: sidecar.HeaderOf(seriescsv.Kind), Layout: LayoutOf(first.Description, f),
		Points: int64(first.Len()), Settings: f.Settings, Summary: f.Summary}}
	t.Cells = make([]seriescsv.Cell, 0, first.Len()*t.Layout.Cells())
	for g := range first.Len() {
		p := seriescsv.Point{Timestamp: seriescsv.NoTimestamp, Frames: first.FramesOf(g)}
		if first.IsGrouped() && first.Groups[g].FirstFrame != nil {
			p.Frame = *first.Groups[g].FirstFrame
		}
		if first.IsGrouped() && first.Groups[g].Timestamp != nil {
			p.Timestamp = int64(*first.Groups[g].Timestamp)
		}
		t.Points = append(t.Points, p)
		for region := range first.Regions {
			for _, r := range results {
				t.Cells = append(t.Cells, CellOf(r.Region(g, region), f.Mean))
			}
		}
	}
	return t
}

// mostValues is how many of the regions' values a Digest lists.
const mostValues = 256

// Digest is what a reader wants of the regions at a glance.
type Digest struct {
	Values      []RegionValue          `json:"region_values,omitempty"` // if they are few
	Comparisons []seriescsv.Comparison `json:"on_off,omitempty"`
}

// RegionValue is a row of the series. What is not known is nil.
type RegionValue struct {
	Group     group.Value `json:"group,omitempty"`
	Region    uint64      `json:"region"`
	Window    string      `json:"energy_window,omitempty"`
	Value     *float64    `json:"value"`
	Error     *float64    `json:"error"`
	PerPixel  *float64    `json:"per_pixel"`
	Saturated int64       `json:"saturated,omitempty"` // with any, the value is only a lower bound
}

// DigestOf takes what SeriesOf does.
func DigestOf(results []*sum.Result, f Facts) (d Digest) {
	first := results[0]
	areFew := len(first.Moments)*len(results) <= mostValues
	if len(first.Moments) == 0 || !areFew && len(first.Groups) != 2 {
		return d
	}
	t := SeriesOf(results, f)
	for i := 0; areFew && i < len(t.Cells); i++ {
		c, each := t.Cells[i], t.Layout.Cells()
		v := RegionValue{Region: t.Regions[i%each/len(results)].Number,
			Value: seriescsv.Finite(c.Value), Error: seriescsv.Finite(c.Error), PerPixel: seriescsv.Finite(c.PerPixel), Saturated: int64(c.Saturated)}
		if t.IsGrouped() {
			v.Group = t.Groups[i/each].Value
		}
		if len(f.Windows) > 0 {
			v.Window = f.Windows[i%len(results)]
		}
		d.Values = append(d.Values, v)
	}
	d.Comparisons = t.Comparisons()
	return d
}
