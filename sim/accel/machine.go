package accel

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/internal/sim/event"
)

// Machine describes an accelerator. Start from DefaultMachine or ReadMachine.
// The JSON names are the keys of a machine file, and Machine.YAML explains each.
type Machine struct {
	Topology string `json:"topology"`
	Packages Grid   `json:"packages"`
	Cubes    Grid   `json:"cubes"`
	Routers  Grid   `json:"routers"`
	HBM      HBM    `json:"hbm"`
	SRAM     SRAM   `json:"sram"`
	PE       PE     `json:"pe"`
	Queue    Queue  `json:"queue"`
	Links    []Link `json:"links,omitempty"`
}

// Grid is the packages of a machine, the cubes of a package or the routers of a
// cube, with the links between them.
type Grid struct {
	Rows        int     `json:"rows"`
	Cols        int     `json:"cols"`
	LinkRate    float64 `json:"link_gbs"`
	LinkLatency float64 `json:"link_latency_ns"`
}

func (g Grid) count() int { return g.Rows * g.Cols }

// HBM is the main memory of a cube.
type HBM struct {
	Channels    int     `json:"channels"`
	Interleave  int     `json:"interleave_bytes"`
	Rate        float64 `json:"channel_gbs"`
	LinkRate    float64 `json:"link_gbs"`
	Latency     float64 `json:"latency_ns"`
	Duplex      string  `json:"duplex"`
	Arbitration string  `json:"arbitration"`
}

// SRAM is the memory that the PEs of a cube share.
type SRAM struct {
	Rate     float64 `json:"gbs"`
	LinkRate float64 `json:"link_gbs"`
	Latency  float64 `json:"latency_ns"`
}

// PE is a processing element.
type PE struct {
	Setup        float64 `json:"setup_ns"`
	TCMBytes     int     `json:"tcm_bytes"`
	TCMRate      float64 `json:"tcm_gbs"`
	Ports        string  `json:"fetch_store_ports"`
	TileM        int     `json:"tile_m"`
	TileK        int     `json:"tile_k"`
	TileN        int     `json:"tile_n"`
	ElementBytes int     `json:"element_bytes"`
	GemmRate     float64 `json:"gemm_macs_per_ns"`
	MathRate     float64 `json:"math_elements_per_ns"`
	ReadAhead    int     `json:"read_ahead_tiles"`
	Load         string  `json:"load"`
}

// Queue is the queue from one PE to another.
type Queue struct {
	Memory      string  `json:"memory"`
	Slots       int     `json:"slots"`
	CreditBytes int     `json:"credit_bytes"`
	Setup       float64 `json:"setup_ns"`
}

// Link sets apart the link between two packages, such as "p0" and "p1", or two
// cubes, such as "p0.c0" and "p0.c1", in both directions. What is nil stays as
// on the other links.
type Link struct {
	From    string   `json:"from"`
	To      string   `json:"to"`
	Rate    *float64 `json:"gbs,omitempty"`
	Latency *float64 `json:"latency_ns,omitempty"`
}

// DefaultMachine returns six packages in a torus, each of 16 cubes of eight PEs.
func DefaultMachine() Machine {
	return Machine{
		Topology: "torus",
		Packages: Grid{Rows: 2, Cols: 3, LinkRate: 128},
		Cubes:    Grid{Rows: 4, Cols: 4, LinkRate: 128},
		Routers:  Grid{Rows: 2, Cols: 4, LinkRate: 256},
		HBM:      HBM{Channels: 1, Interleave: 4096, Rate: 256, LinkRate: 256, Duplex: "full", Arbitration: "fifo"},
		SRAM:     SRAM{Rate: 512, LinkRate: 128},
		PE: PE{TCMBytes: 2 << 20, TCMRate: 512, Ports: "separate", TileM: 32, TileK: 64, TileN: 32, ElementBytes: 2,
			GemmRate: 4096, MathRate: 256, Load: "blocking"},
		Queue: Queue{Memory: "tcm", Slots: 4, CreditBytes: 16},
	}
}

func invalid(key, format string, args ...any) error {
	return event.SettingError{Key: key, Text: fmt.Sprintf(format, args...)}
}

// Limits of a machine's size.
const (
	maxPackages = 256
	maxCubes    = 256
	maxRouters  = 64
	maxPrograms = 16384 // PEs at work in one run
)

// Check returns an error if a setting is out of range, or differs from the
// default though it cannot matter on this machine.
func (m Machine) Check() error {
	for _, s := range m.settings() {
		if err := s.check(); err != nil {
			return err
		}
	}
	for level, most := range []int{maxPackages, maxCubes, maxRouters} {
		if g := m.grid(level); g.count() > most {
			name := levelNames[level]
			return invalid(name, "%d×%d %s are past the limit of %d", g.Rows, g.Cols, name, most)
		}
	}
	changes := m.changes()
	for _, rule := range []struct {
		idle      bool
		keys, why string
	}{
		{m.Packages.count() == 1, "topology packages.link_", "there is one package"},
		{m.Cubes.count() == 1, "cubes.link_", "a package has one cube"},
		{m.pes() == 1, "queue. sram.", "one PE has no queues"},
		{m.HBM.Channels == 1, "hbm.interleave_bytes", "hbm.channels is 1"},
		{m.HBM.Duplex == "full", "hbm.arbitration", "hbm.duplex is full"},
	} {
		for _, s := range m.settings() {
			matches := func(prefix string) bool { return strings.HasPrefix(s.key, prefix) }
			if rule.idle && changes[s.key] != nil && slices.ContainsFunc(strings.Fields(rule.keys), matches) {
				return event.SettingError{Key: s.key, Idle: true, Text: s.key + " cannot matter, since " + rule.why}
			}
		}
	}
	_, err := m.specialLinks()
	return err
}

// changes returns the settings that differ from the default.
func (m Machine) changes() map[string]any {
	changes, defaults := map[string]any{}, new(DefaultMachine()).settings()
	for i, s := range m.settings() {
		if s.value() != defaults[i].value() {
			changes[s.key] = s.value()
		}
	}
	if len(m.Links) > 0 {
		changes["links"] = m.Links
	}
	return changes
}

// specialLinks checks Links, and returns them by the name of each direction.
func (m Machine) specialLinks() (map[string]Link, error) {
	special := map[string]Link{}
	for i, l := range m.Links {
		key := "links." + strconv.Itoa(i)
		from, level, fromErr := m.locate(l.From)
		to, toLevel, toErr := m.locate(l.To)
		var rangeErr error
		if l.Rate != nil {
			rangeErr = rate("gbs", new(*l.Rate), "").check()
		}
		if l.Latency != nil && rangeErr == nil {
			rangeErr = delay("latency_ns", new(*l.Latency), "").check()
		}
		if err := cmp.Or(fromErr, toErr, rangeErr); err != nil {
			return nil, invalid(key, "%v", err)
		}
		a, b := m.name(level, from), m.name(level, to)
		switch _, twice := special[a+" to "+b]; {
		case level != toLevel || level == routerLevel || !m.neighbours(level, from, to):
			return nil, invalid(key, "no link joins %s and %s: give two neighbouring packages, or cubes of one package", l.From, l.To)
		case twice:
			return nil, invalid(key, "the link between %s and %s is listed twice", a, b)
		case l.Rate == nil && l.Latency == nil:
			return nil, invalid(key, "the link between %s and %s cannot matter without gbs or latency_ns", a, b)
		}
		special[a+" to "+b], special[b+" to "+a] = l, l
	}
	return special, nil
}
