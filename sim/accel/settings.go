package accel

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// setting is one key of a machine file.
type setting struct {
	key         string
	field       any // *int, *float64 or *string
	help        string
	least, most float64
	choices     []string
}

func whole(key string, field *int, least, most float64, help string) setting {
	return setting{key: key, field: field, help: help, least: least, most: most}
}

func rate(key string, field *float64, help string) setting {
	return setting{key: key, field: field, help: help, least: 0.001, most: 1e9}
}

func delay(key string, field *float64, help string) setting {
	return setting{key: key, field: field, help: help, most: 1e9}
}

func choice(key string, field *string, choices, help string) setting {
	return setting{key: key, field: field, help: help, choices: strings.Fields(choices)}
}

func (g *Grid) settings(name string, most float64, rows, links string) []setting {
	return []setting{
		whole(name+".rows", &g.Rows, 1, most, rows),
		whole(name+".cols", &g.Cols, 1, most, ""),
		rate(name+".link_gbs", &g.LinkRate, links+", in each direction"),
		delay(name+".link_latency_ns", &g.LinkLatency, "of each such hop"),
	}
}

func (m *Machine) settings() []setting {
	return slices.Concat(
		[]setting{choice("topology", &m.Topology, "ring torus mesh", "how the packages are joined")},
		m.Packages.settings("packages", maxPackages, "a ring has rows × cols packages", "between packages"),
		m.Cubes.settings("cubes", maxCubes, "the mesh of cubes in a package", "between cubes"),
		m.Routers.settings("routers", maxRouters, "the mesh of routers in a cube, with one PE each", "between routers, and to their PEs"),
		[]setting{
			whole("hbm.channels", &m.HBM.Channels, 1, 64, "in a cube, spread evenly over its routers"),
			whole("hbm.interleave_bytes", &m.HBM.Interleave, 1, 1<<30, "the next so many addresses are on the next channel"),
			rate("hbm.channel_gbs", &m.HBM.Rate, "a channel serves one read at a time"),
			rate("hbm.link_gbs", &m.HBM.LinkRate, "between a channel's controller and its router"),
			delay("hbm.latency_ns", &m.HBM.Latency, "of each access"),
			choice("hbm.duplex", &m.HBM.Duplex, "full half", "with half, reads and writes take turns"),
			choice("hbm.arbitration", &m.HBM.Arbitration, "fifo reads_first writes_first", "whose turn it is, with half duplex"),
			rate("sram.gbs", &m.SRAM.Rate, "a cube's shared bank, which can hold the slots of queues"),
			rate("sram.link_gbs", &m.SRAM.LinkRate, "between the bank and router 0"),
			delay("sram.latency_ns", &m.SRAM.Latency, "of each access"),
			delay("pe.setup_ns", &m.PE.Setup, "the scheduler's time for each load, store, product or math command"),
			whole("pe.tcm_bytes", &m.PE.TCMBytes, 1, 1<<40, "private memory; a run that needs more gets a warning"),
			rate("pe.tcm_gbs", &m.PE.TCMRate, "limits fetch, store, DMA and slots in TCM"),
			choice("pe.fetch_store_ports", &m.PE.Ports, "separate shared", "between TCM and the registers"),
			whole("pe.tile_m", &m.PE.TileM, 1, 4096, "a tile multiplies m × k by k × n elements"),
			whole("pe.tile_k", &m.PE.TileK, 1, 4096, ""),
			whole("pe.tile_n", &m.PE.TileN, 1, 4096, ""),
			whole("pe.element_bytes", &m.PE.ElementBytes, 1, 16, ""),
			rate("pe.gemm_macs_per_ns", &m.PE.GemmRate, "multiply-adds of the GEMM engine"),
			rate("pe.math_elements_per_ns", &m.PE.MathRate, "of the math engine"),
			whole("pe.read_ahead_tiles", &m.PE.ReadAhead, 0, 1<<30, "tiles between their read and the end of their GEMM; 0 is no limit"),
			choice("pe.load", &m.PE.Load, "blocking streamed", "a streamed operand comes tile by tile, during the product"),
			choice("queue.memory", &m.Queue.Memory, "tcm sram hbm", "where the receiver's slots are"),
			whole("queue.slots", &m.Queue.Slots, 1, 1<<16, "for each pair of PEs, and so its credits"),
			whole("queue.credit_bytes", &m.Queue.CreditBytes, 1, 1<<20, "the packet that returns a slot"),
			delay("queue.setup_ns", &m.Queue.Setup, "the sender's time for each message"),
		})
}

func (s setting) value() any { return reflect.ValueOf(s.field).Elem().Interface() }

func decimal(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func (s setting) text() string {
	if number, ok := s.field.(*float64); ok {
		return decimal(*number)
	}
	return fmt.Sprint(s.value())
}

func (s setting) check() error { return s.parse(s.text()) }

// parse sets the field, if text is a value that it may have.
func (s setting) parse(text string) error {
	number, err := strconv.ParseFloat(text, 64)
	inRange := err == nil && s.least <= number && number <= s.most
	switch field := s.field.(type) {
	case *string:
		if !slices.Contains(s.choices, text) {
			return invalid(s.key, "%s is %.40q, and must be one of %s", s.key, text, strings.Join(s.choices, ", "))
		}
		*field = text
	case *int:
		if !inRange || number != float64(int(number)) {
			return invalid(s.key, "%s is %.40q, and must be a whole number from %s to %s", s.key, text, decimal(s.least), decimal(s.most))
		}
		*field = int(number)
	case *float64:
		if !inRange {
			return invalid(s.key, "%s is %.40q, and must be a number from %s to %s, with a point and no unit", s.key, text, decimal(s.least), decimal(s.most))
		}
		*field = number
	}
	return nil
}

// Set changes one setting, named as in a machine file: Set("hbm.channels", "4").
// Any setting takes the value "default".
func (m *Machine) Set(key, value string) error {
	section, _, _ := strings.Cut(key, ".")
	var siblings, top []string
	for i, s := range m.settings() {
		if s.key == key {
			value = strings.ToLower(strings.TrimSpace(value))
			if value == "default" {
				value = new(DefaultMachine()).settings()[i].text()
			}
			return s.parse(value)
		}
		first, rest, _ := strings.Cut(s.key, ".")
		top = append(top, first)
		if first == section && rest != "" {
			siblings = append(siblings, rest)
		}
	}
	switch {
	case section == "links":
		return invalid(key, "links is a list, and can be set only in a machine file")
	case siblings == nil:
		return invalid(key, "unknown key %.60q: a machine has %s and links", key, strings.Join(slices.Compact(top), ", "))
	case key == section:
		return invalid(key, "%s takes no value of its own, but the keys %s, each followed by a colon and a space", key, strings.Join(siblings, ", "))
	}
	return invalid(key, "unknown key %.60q: %s has %s", key, section, strings.Join(siblings, ", "))
}
