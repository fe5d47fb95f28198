package study

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/sim/accel"
)

// What a sweep takes where it is given nothing.
var (
	shapes   = []string{"32x64x32", "32x128x32", "32x128x128", "128x128x128", "32x3072x32", "256x256x256", "512x512x512"}
	variants = []string{"ref_ref", "load_ref", "load_load"}
	payloads = []string{"16", "64", "256", "1024", "4096", "16384", "32768", "65536", "98304"}
	memories = []string{"tcm", "hbm", "sram"}
)

var stageColumns = []string{"busy_dma_read_ns", "busy_fetch_ns", "busy_gemm_ns", "busy_store_ns", "busy_dma_write_ns", "read_wait_ns"}

func or(given, otherwise []string) []string {
	if len(given) == 0 {
		return otherwise
	}
	return given
}

func numbers(values []int) (texts []string) {
	for _, value := range values {
		texts = append(texts, strconv.Itoa(value))
	}
	return texts
}

func (p point) number(name string) int {
	value, _ := strconv.Atoi(p.values[name])
	return value
}

// Keys returns an axis for each KEY=VALUE,VALUE of the machine.
func Keys(settings []string) ([]Axis, error) {
	axes, err := assignments("", settings)
	for i := range axes {
		axes[i].Key = axes[i].Name
	}
	return axes, err
}

func assignments(prefix string, settings []string) (axes []Axis, err error) {
	for _, setting := range settings {
		name, values, ok := strings.Cut(setting, "=")
		name = strings.TrimSpace(name)
		if !ok || name == "" {
			return nil, fmt.Errorf("%.60q sets nothing: write NAME=VALUE, or NAME=VALUE,VALUE for a sweep", setting)
		}
		axes = append(axes, Axis{Name: prefix + name, Values: strings.Split(values, ",")})
	}
	return axes, nil
}

// withKey adds an axis for a key, with the given values, or else with the
// others unless the key has an axis already.
func withKey(axes []Axis, name, key string, given, otherwise []string) []Axis {
	if len(given) == 0 && (otherwise == nil || slices.ContainsFunc(axes, func(a Axis) bool { return a.Key == key })) {
		return axes
	}
	return append(slices.Clone(axes), Axis{name, key, or(given, otherwise)})
}

var shapePattern = regexp.MustCompile(`^\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*$`)

// Gemm sweeps products.
type Gemm struct {
	Shapes, Variants []string
	PEs              []int
	Split            bool
}

// Plan combines the sweep with axes of the machine.
func (g Gemm) Plan(m accel.Machine, keys []Axis) (*Plan, error) {
	for _, shape := range g.Shapes {
		if !shapePattern.MatchString(shape) {
			return nil, fmt.Errorf("%.40q is not a shape: write MxKxN, such as 32x128x128", shape)
		}
	}
	if slices.Contains(g.PEs, 0) {
		return nil, errors.New("a product needs at least one PE")
	}
	if g.Split && !slices.ContainsFunc(g.PEs, func(n int) bool { return n != 1 }) {
		return nil, fmt.Errorf("%w cannot matter with one PE; give %w", option.Named("split"), option.Named("pes"))
	}
	return newPlan(kind{
		name: "product",
		ignores: func(p point) string {
			ignored := "topology packages.link cubes.link sram. queue. pe.math"
			if p.values["variant"] == "ref_ref" {
				ignored += " pe.load"
			}
			return ignored
		},
		run: func(ctx context.Context, p point, trace bool) (any, error) {
			c := accel.GemmConfig{Variant: p.values["variant"], PEs: p.number("pes"), Split: g.Split, Trace: trace}
			for i, side := range []*int{&c.M, &c.K, &c.N} {
				*side, _ = strconv.Atoi(shapePattern.FindStringSubmatch(p.values["shape"])[i+1])
			}
			return accel.Gemm(ctx, p.machine, c)
		},
		summary: []string{"tiles", "formula_wall_ns", "last_gemm_ns", "total_ns", "useful_eff", "efficiency", "total_efficiency", "bottleneck"},
		details: slices.Concat([]string{"window_ns"}, stageColumns, []string{"write_wait_ns"}),
	}, m, slices.Concat([]Axis{{Name: "shape", Values: or(g.Shapes, shapes)}, {Name: "variant", Values: or(g.Variants, variants)},
		{Name: "pes", Values: or(numbers(g.PEs), []string{"1"})}}, keys))
}

// messageKeys returns the keys that a run of messages through queues does not read.
func messageKeys(m accel.Machine) string {
	return "pe.tile pe.gemm pe.fetch pe.read_ahead pe.load hbm.interleave " +
		map[string]string{"tcm": "hbm. sram.", "hbm": "sram.", "sram": "hbm."}[m.Queue.Memory]
}

// Transfer sweeps messages from one PE. Without Bytes it takes a range of sizes,
// and without To a range of distances.
type Transfer struct {
	From              string
	To, Via, Memories []string
	Bytes, Messages   []int
}

// receivers returns PEs ever further from the first: the next and the furthest
// in its cube, then in its package, then in the machine.
func receivers(m accel.Machine) (pes []string) {
	add := func(name string, g accel.Grid, furthest int) {
		if g.Rows*g.Cols > 1 {
			pes = append(pes, fmt.Sprintf(name, 1), fmt.Sprintf(name, furthest))
		}
	}
	p := m.Packages
	add("p0.c0.pe%d", m.Routers, m.Routers.Rows*m.Routers.Cols-1)
	add("p0.c%d.pe0", m.Cubes, m.Cubes.Rows*m.Cubes.Cols-1)
	add("p%d.c0.pe0", p, map[string]int{"mesh": p.Rows*p.Cols - 1, "ring": p.Rows * p.Cols / 2, "torus": p.Rows/2*p.Cols + p.Cols/2}[m.Topology])
	return slices.Compact(pes)
}

// Plan combines the sweep with axes of the machine.
func (t Transfer) Plan(m accel.Machine, keys []Axis) (*Plan, error) {
	to := or(t.To, receivers(m))
	switch {
	case t.From != "" && t.To == nil:
		return nil, fmt.Errorf("%w needs %w", option.Named("from"), option.Named("to"))
	case len(to) == 0:
		return nil, errors.New("a transfer needs two PEs")
	case slices.Contains(t.Messages, 0):
		return nil, errors.New("a transfer needs at least one message")
	}
	return newPlan(kind{
		name: "transfer",
		ignores: func(p point) string {
			ignored := "pe.math pe.element_bytes " + messageKeys(p.machine)
			switch {
			case p.values["via"] == "dma":
				return ignored + " queue. hbm. sram."
			case p.number("messages") == 1:
				ignored += " queue.slots queue.credit_bytes"
			}
			return ignored + " pe.setup_ns"
		},
		run: func(ctx context.Context, p point, trace bool) (any, error) {
			return accel.Transfer(ctx, p.machine, accel.TransferConfig{From: t.From, To: p.values["to"], Via: p.values["via"],
				Bytes: p.number("bytes"), Messages: p.number("messages"), Trace: trace})
		},
		summary: []string{"hops", "formula_ns", "total_ns", "gbs", "bottleneck"}, formula: "formula_ns",
	}, m, slices.Concat([]Axis{{Name: "to", Values: to}, {Name: "via", Values: or(t.Via, []string{"dma", "queue"})}},
		withKey(keys, "memory", "queue.memory", t.Memories, nil),
		[]Axis{{Name: "bytes", Values: or(numbers(t.Bytes), payloads)}, {Name: "messages", Values: or(numbers(t.Messages), []string{"1"})}}))
}

// AllReduce sweeps all-reduces. Without Bytes it takes a range of sizes, and
// every topology and memory unless those are given.
type AllReduce struct {
	Topologies, Memories []string
	Bytes                []int
}

// topologies returns those that the machine can have, or nil if it has no choice.
func topologies(m accel.Machine) (possible []string) {
	for _, m.Topology = range []string{"torus", "ring", "mesh"} {
		if m.Check() == nil {
			possible = append(possible, m.Topology)
		}
	}
	if len(possible) == 1 {
		return nil
	}
	return possible
}

// Plan combines the sweep with axes of the machine.
func (a AllReduce) Plan(m accel.Machine, keys []Axis) (*Plan, error) {
	var everyTopology, everyMemory []string
	if a.Bytes == nil {
		everyTopology, everyMemory = topologies(m), memories
	}
	axes := withKey(withKey(keys, "topology", "topology", a.Topologies, everyTopology), "memory", "queue.memory", a.Memories, everyMemory)
	return newPlan(kind{
		name:    "all-reduce",
		ignores: func(p point) string { return messageKeys(p.machine) },
		run: func(ctx context.Context, p point, trace bool) (any, error) {
			return accel.AllReduce(ctx, p.machine, accel.AllReduceConfig{Bytes: p.number("bytes"), Trace: trace})
		},
		summary: []string{"steps", "formula_ns", "total_ns", "path_contention_ns", "path_credit_ns", "verified", "bottleneck"}, formula: "formula_ns",
	}, m, slices.Concat(axes, []Axis{{Name: "bytes", Values: or(numbers(a.Bytes), payloads)}}))
}

// Script sweeps a script over its parameters, each NAME=VALUE,VALUE.
type Script struct {
	Config accel.RunConfig
	Params []string
}

// Plan combines the sweep with axes of the machine.
func (s Script) Plan(m accel.Machine, keys []Axis) (*Plan, error) {
	const prefix = "params."
	params, err := assignments(prefix, s.Params)
	if err != nil {
		return nil, err
	}
	return newPlan(kind{
		name: "script",
		ignores: func(p point) string {
			if p.machine.Queue.Memory != "sram" {
				return "sram."
			}
			return ""
		},
		run: func(ctx context.Context, p point, trace bool) (any, error) {
			c := s.Config
			c.Params, c.Trace = map[string]string{}, trace
			for _, param := range params {
				c.Params[strings.TrimPrefix(param.Name, prefix)] = p.values[param.Name]
			}
			return accel.Run(ctx, p.machine, c)
		},
		summary: []string{"pes", "checks", "total_ns", "floor_ns", "bottleneck"},
	}, m, slices.Concat(params, keys))
}

// cell returns text as a number if it is one.
func cell(text string) any {
	if number, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(0*number) {
		return number
	}
	return text
}

func isNumber(text string) bool {
	_, ok := cell(text).(float64)
	return ok
}
