// Package study sweeps the accelerator's simulations over their settings, plots
// the results, and puts them all on one page.
package study

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/sim/event"
	"github.com/sluice-xray/sluice/internal/sim/sweep"
	"github.com/sluice-xray/sluice/sim/accel"
)

// Axis is a setting and the values that a sweep gives it.
type Axis struct {
	Name   string // of its column
	Key    string // of the machine, if it is one
	Values []string
}

// point is one run of a sweep.
type point struct {
	machine accel.Machine
	values  map[string]string // by the axes' names
}

// Plan is a simulation for every combination of its axes' values.
type Plan struct {
	kind
	axes   []Axis
	points []point
	grid   []int // the point for each combination, the last axis changing fastest
}

// kind is what tells one simulation from another.
type kind struct {
	name string
	// ignores returns the machine's keys that a run does not read, as prefixes with spaces between.
	ignores func(point) string
	run     func(ctx context.Context, p point, trace bool) (row any, err error)
	summary []string // the columns to show
	details []string // to show in a second table
	formula string   // the column with the closed form of total_ns, or ""
}

func (k kind) ignored(p point, key string) bool {
	return slices.ContainsFunc(strings.Fields(k.ignores(p)), func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// newPlan refuses an axis that matters in no run. Where it matters only in some,
// the others are run once, with its default.
func newPlan(k kind, m accel.Machine, axes []Axis) (*Plan, error) {
	plan := &Plan{kind: k, axes: axes, points: []point{{m, map[string]string{}}}}
	for i, axis := range axes {
		if slices.ContainsFunc(axes[:i], func(a Axis) bool { return a.Name == axis.Name || a.Key != "" && a.Key == axis.Key }) {
			return nil, fmt.Errorf("%s is given twice", axis.Name)
		}
		if len(plan.points)*len(axis.Values) > sweep.MaxRuns {
			return nil, fmt.Errorf("the sweep is past the limit of %d runs", sweep.MaxRuns)
		}
		if err := plan.multiply(axis); err != nil {
			return nil, err
		}
	}
	idleRuns, seen := map[string]int{}, map[string]int{}
	var kept []point
	for _, p := range plan.points {
		idle, err := plan.resetIdleKeys(&p)
		if err != nil {
			return nil, err
		}
		for _, axis := range axes {
			if why := idle[axis.Key]; why != nil {
				idleRuns[axis.Key]++
				if idleRuns[axis.Key] == len(plan.points) {
					return nil, why
				}
			}
		}
		identity := fmt.Sprint(p.values)
		if _, known := seen[identity]; !known {
			seen[identity], kept = len(kept), append(kept, p)
		}
		plan.grid = append(plan.grid, seen[identity])
	}
	plan.points = kept
	return plan, nil
}

// Machine returns m with one value for each of the keys.
func Machine(m accel.Machine, keys []Axis) (accel.Machine, error) {
	plan, err := newPlan(kind{ignores: func(point) string { return "" }}, m, keys)
	if err != nil {
		return m, err
	}
	if swept := plan.swept(); swept != nil {
		return m, fmt.Errorf("%s has several values, and this command makes no sweep", swept[0])
	}
	return plan.points[0].machine, nil
}

func (plan *Plan) multiply(axis Axis) error {
	var points []point
	for _, p := range plan.points {
		for _, value := range axis.Values {
			next := point{p.machine, maps.Clone(p.values)}
			next.values[axis.Name] = strings.TrimSpace(value)
			if axis.Key != "" {
				if err := next.machine.Set(axis.Key, value); err != nil {
					return err
				}
			}
			points = append(points, next)
		}
	}
	plan.points = points
	return nil
}

// resetIdleKeys resets the keys that cannot matter at a point, and says why for each.
func (plan *Plan) resetIdleKeys(p *point) (idle map[string]error, err error) {
	idle = map[string]error{}
	for {
		err := p.machine.Check()
		wrong, _ := errors.AsType[event.SettingError](err)
		if err == nil {
			break
		}
		if !wrong.Idle {
			return nil, err
		}
		idle[wrong.Key], _ = err, p.machine.Set(wrong.Key, "default")
	}
	for _, axis := range plan.axes {
		if plan.ignored(*p, axis.Key) {
			idle[axis.Key] = fmt.Errorf("%s cannot matter to this %s", axis.Key, plan.name)
			_ = p.machine.Set(axis.Key, "default")
		}
		if idle[axis.Key] != nil {
			p.values[axis.Name] = ""
		}
	}
	return idle, nil
}

// Runs returns how many simulations the plan has.
func (plan *Plan) Runs() int { return len(plan.points) }

// swept returns the names of the axes with several values.
func (plan *Plan) swept() (names []string) {
	for _, axis := range plan.axes {
		if len(axis.Values) > 1 {
			names = append(names, axis.Name)
		}
	}
	return names
}

// label names a point by some of its axes.
func (p point) label(names []string) string {
	var parts []string
	for _, name := range names {
		if value := p.values[name]; isNumber(value) {
			parts = append(parts, name[strings.LastIndex(name, ".")+1:]+" "+value)
		} else if value != "" {
			parts = append(parts, value)
		}
	}
	return strings.Join(parts, ", ")
}

// Results are those of a plan, in its order.
type Results struct {
	*Plan
	sweep.Table // whose Rows are pointers to accel's results
	Outcomes    []*accel.Outcome
}

// outcomeOf returns the Outcome that each of accel's results embeds.
func outcomeOf(row any) *accel.Outcome {
	return reflect.ValueOf(row).Elem().FieldByName("Outcome").Addr().Interface().(*accel.Outcome)
}

// Run simulates the plan on all cores. Only a single run keeps its timeline.
func (plan *Plan) Run(ctx context.Context, trace bool) (*Results, error) {
	single := len(plan.points) == 1
	rows, err := sweep.Map(ctx, plan.points, func(ctx context.Context, p point) (any, error) {
		row, err := plan.run(ctx, p, trace && single)
		if err != nil && !single {
			err = fmt.Errorf("%s: %w", p.label(plan.swept()), err)
		} else if !single {
			outcomeOf(row).Timeline = nil
		}
		return row, err
	})
	if err != nil {
		return nil, err
	}
	r := &Results{Plan: plan, Table: sweep.NewTable(rows)}
	for _, row := range rows {
		r.Outcomes = append(r.Outcomes, outcomeOf(row))
	}
	for _, axis := range slices.Backward(plan.axes) {
		if !slices.Contains(r.Columns, axis.Name) {
			r.Columns = slices.Insert(r.Columns, 0, axis.Name)
			for i, p := range plan.points {
				r.Cells[i] = slices.Insert(r.Cells[i], 0, cell(p.values[axis.Name]))
			}
		}
	}
	return r, nil
}

// Views returns the columns of each table that is worth a look: what was swept,
// with the main results, and then with the details if there are any.
func (r *Results) Views() (views [][]string) {
	swept := r.swept()
	for _, columns := range [][]string{r.summary, r.details} {
		if columns != nil {
			views = append(views, slices.Concat(swept, without(columns, swept...)))
		}
	}
	return views
}

// Warnings returns the first few of the runs', and names each swept key that changed nothing.
func (r *Results) Warnings() (warnings []error) {
	const most = 3
	warned := 0
	for i, o := range r.Outcomes {
		for _, warning := range o.Warnings {
			warned++
			if warned <= most {
				warnings = append(warnings, errors.New(strings.TrimPrefix(r.points[i].label(r.swept())+": ", ": ")+warning))
			}
		}
	}
	if warned > most {
		warnings = append(warnings, fmt.Errorf("%s %s a warning, which the rows of the JSON hold",
			words.Count(warned-most, "more run"), words.Pick(warned-most, "has", "have")))
	}
	stride := len(r.grid)
	for _, axis := range r.axes {
		stride /= len(axis.Values)
		switch {
		case strings.HasPrefix(axis.Key, "queue.") && !slices.ContainsFunc(r.Outcomes, func(o *accel.Outcome) bool { return o.BytesSent > 0 }):
			warnings = append(warnings, fmt.Errorf("%s changed nothing, since no PE sent a message", axis.Key))
		case axis.Key != "" && len(axis.Values) > 1 && !r.changesTotal(len(axis.Values), stride):
			warnings = append(warnings, fmt.Errorf("%s changed no total; the bottleneck says what binds", axis.Key))
		}
	}
	return warnings
}

// changesTotal reports whether two runs that differ only along one axis of the grid have different totals.
func (r *Results) changesTotal(length, stride int) bool {
	for i, run := range r.grid {
		if i/stride%length > 0 && r.Outcomes[run].Total != r.Outcomes[r.grid[i-stride]].Total {
			return true
		}
	}
	return false
}
