package study

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/sim/accel"
)

// What one picture has room for.
const (
	mostCurves = 4
	mostPanels = 6
	mostBars   = 24
)

// group is the runs that agree on some axes.
type group struct {
	label string
	runs  []int
}

func (r *Results) all() []int {
	runs := make([]int, len(r.points))
	for i := range runs {
		runs[i] = i
	}
	return runs
}

func (r *Results) groups(names []string, runs []int) (groups []group) {
	places := map[string]int{}
	for _, run := range runs {
		label := r.points[run].label(names)
		if _, known := places[label]; !known {
			places[label], groups = len(groups), append(groups, group{label: label})
		}
		groups[places[label]].runs = append(groups[places[label]].runs, run)
	}
	return groups
}

func without(names []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(unwanted, name) })
}

// values returns a column for some runs, or nil if there is no such column.
func (r *Results) values(column string, runs []int) (values []float64) {
	if !slices.Contains(r.Columns, column) {
		return nil
	}
	for _, run := range runs {
		values = append(values, r.Number(run, column))
	}
	return values
}

// across returns the swept axis to plot against, the longest of numbers, and its column.
func (r *Results) across() (name, column string) {
	longest := 1
	for _, axis := range r.axes {
		if len(axis.Values) > longest && (axis.Name == "shape" || !slices.ContainsFunc(axis.Values, func(v string) bool { return !isNumber(v) })) {
			name, longest = axis.Name, len(axis.Values)
		}
	}
	return name, strings.Replace(name, "shape", "tiles", 1)
}

func (r *Results) curve(name, x, y, formula string, runs []int) plot.Curve {
	runs = slices.SortedStableFunc(slices.Values(runs), func(a, b int) int { return cmp.Compare(r.Number(a, x), r.Number(b, x)) })
	return plot.Curve{Name: cmp.Or(name, "simulated"), X: r.values(x, runs), Y: r.values(y, runs), Formula: r.values(formula, runs)}
}

// needsLogScale reports whether a column spans so much that it needs a logarithmic axis.
func (r *Results) needsLogScale(column string) bool {
	values := slices.DeleteFunc(r.values(column, r.all()), math.IsNaN)
	return len(values) > 0 && slices.Min(values) > 0 && slices.Max(values) > 30*slices.Min(values)
}

// curves plots a column against the swept numbers, in several panels if one would be crowded.
func (r *Results) curves(title, y, unit, formula string) (panels []plot.Panel) {
	name, x := r.across()
	others, facets := without(r.swept(), name), []group{{runs: r.all()}}
	if len(others) > 1 && len(r.groups(others, r.all())) > mostCurves {
		facets, others = r.groups(others[:1], r.all()), others[1:]
	}
	for _, facet := range facets[:min(len(facets), mostPanels)] {
		var curves []plot.Curve
		for _, g := range r.groups(others, facet.runs) {
			curves = append(curves, r.curve(g.label, x, y, formula, g.runs))
		}
		title := strings.TrimSuffix(title+": "+facet.label, ": ")
		scales := plot.Scales{LogX: r.needsLogScale(x), LogY: y == "total_ns" && r.needsLogScale(y), Top: slices.Max(r.values(y, r.all()))}
		panels = append(panels, plot.Curves(plot.Axes{Title: title, X: x, Y: unit}, scales, curves...))
	}
	return panels
}

// stages draws how busy each stage is, and how long the reads wait, in some runs of a product.
func (r *Results) stages(title string, runs []int, names []string) plot.Panel {
	var labels []string
	parts := make([]plot.Part, len(stageColumns))
	for _, run := range runs[:min(len(runs), mostBars/len(parts))] {
		for i, column := range stageColumns {
			parts[i].Name = strings.NewReplacer("busy_", "", "_ns", "", "_", " ").Replace(column)
			parts[i].Values = append(parts[i].Values, make([]float64, len(labels)-len(parts[i].Values))...)
			parts[i].Values = append(parts[i].Values, r.Number(run, column)/r.Number(run, "window_ns"))
			labels = append(labels, "")
		}
		labels[len(labels)-4] = r.points[run].label(names)
		labels = append(labels, "")
	}
	return plot.Bars(plot.Axes{Title: title, X: "share of the composite command"}, labels[:len(labels)-1], parts...)
}

// Share is one part of a critical path.
type Share struct {
	Name string
	Time float64
}

// Shares lists the parts of a path.
func Shares(p accel.Path) []Share {
	return []Share{{"setup", p.Setup}, {"memory", p.Memory}, {"composite", p.Composite}, {"math", p.Math}, {"latency", p.Latency},
		{"drain", p.Drain}, {"slot", p.Slot}, {"contention", p.Contention}, {"credit", p.Credit}}
}

// paths draws the parts of each run's critical path.
func (r *Results) paths(title string) plot.Panel {
	var labels []string
	parts := make([]plot.Part, len(Shares(accel.Path{})))
	for run, p := range r.points[:min(len(r.points), mostBars)] {
		labels = append(labels, p.label(r.swept()))
		for i, share := range Shares(r.Outcomes[run].Path) {
			parts[i] = plot.Part{Name: share.Name, Values: append(parts[i].Values, share.Time)}
		}
	}
	if len(labels) < len(r.points) {
		title += ", in the first runs"
	}
	return plot.Bars(plot.Axes{Title: title, X: "time (ns)"}, labels, parts...)
}

// Panels plots a sweep, or the timeline of a single run.
func (r *Results) Panels() []plot.Panel {
	switch name, _ := r.across(); {
	case len(r.points) == 1:
		return []plot.Panel{plot.Timeline("When the busiest engines worked", r.Outcomes[0].Timeline)}
	case name == "":
		return []plot.Panel{r.paths("Where the time goes")}
	case r.name == "product":
		last := r.all()[max(0, len(r.points)-len(variants)):]
		return append(r.curves("Efficiency", "efficiency", "share of the peak", "useful_eff"), r.stages("Busy stages, in the last runs", last, r.swept()))
	}
	return r.curves("Total time", "total_ns", "time (ns)", r.formula)
}
