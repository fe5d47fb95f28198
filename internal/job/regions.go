package job

import (
	"fmt"
	"image"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/region"
)

// Regions belongs to every job that can give a result for each part of the sensor.
type Regions struct {
	Rectangles []rectangle `json:"region" name:"region" sep:"none" placeholder:"X0:X1,Y0:Y1" help:"A region of these columns and rows; the ends are not included. Repeat it for several."`
	LabelMap   string      `json:"regions" name:"regions" placeholder:"MAP" help:"One frame of whole numbers, with a region for each label above 0."`
}

// Labels is a map of them that a front end has in memory.
type Labels struct {
	Shape  frame.Shape
	Values []float64
}

func (g Regions) hasRegions() bool { return len(g.Rectangles) > 0 || g.LabelMap != "" }

func (g Regions) checkRegions() error {
	if len(g.Rectangles) > 0 && g.LabelMap != "" {
		return Usagef("give either %w or %w", named("region"), named("regions"))
	}
	return nil
}

// mapFiles returns the file of the labels, if there is one, for Traits.Sources.
func (g Regions) mapFiles() []string {
	if g.LabelMap == "" {
		return nil
	}
	return []string{g.LabelMap}
}

// loadRegions returns those of such frames, or nil without any. For lists, the frames need only a Name and a Shape.
// With a zero Shape, as while a stream is awaited, it only tries the file, and returns nil.
func (r *run) loadRegions(g Regions, frames frame.Info) (*region.Set, error) {
	if g.LabelMap != "" {
		return r.labelledRegions(g.LabelMap, frames)
	} else if len(g.Rectangles) == 0 || frames.Shape == (frame.Shape{}) {
		return nil, nil
	}
	var all []image.Rectangle
	for _, given := range g.Rectangles {
		all = append(all, *given.area)
	}
	set, err := region.FromRectangles(frames.Shape, all...)
	if err != nil {
		return nil, about(frames.Name, err)
	}
	for i, given := range g.Rectangles {
		if end := given.area.Max; end.X > frames.Shape.Cols && end.X != openEnd || end.Y > frames.Shape.Rows && end.Y != openEnd {
			r.warnf("%s has %d columns (x) and %d rows (y), so the region %s is cut to %s", frames.Name, frames.Shape.Cols, frames.Shape.Rows, given.text, set.Regions[i].Name)
		}
	}
	return set, nil
}

func (r *run) labelledRegions(path string, frames frame.Info) (*region.Set, error) {
	r.protect(format.FileOf(path))
	labels, err := load(&r.in.Labels, path, func(path string) (l Labels, err error) {
		l.Shape, l.Values, err = format.ReadLabels(path)
		return l, err
	})
	if err != nil {
		return nil, err
	}
	shape, values := labels.Shape, labels.Values
	if frames.Shape != (frame.Shape{}) && shape != frames.Shape {
		if shape, values = format.FollowLabels(frames, shape, values); shape != frames.Shape {
			return nil, fmt.Errorf("%s has labels for %v pixels, but %s has %v", path, shape, frames.Name, frames.Shape)
		}
	}
	set, err := region.FromLabels(shape, values)
	if frames.Shape == (frame.Shape{}) {
		set = nil
	}
	return set, about(path, err)
}
