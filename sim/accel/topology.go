package accel

import (
	"regexp"
	"strconv"
)

// A machine is three nested grids. Routers, and so PEs, are numbered through
// the whole machine, and a package or a cube goes by its first one.
const (
	packageLevel = iota
	cubeLevel
	routerLevel
	levels
)

var levelNames = [levels]string{"packages", "cubes", "routers"}

// grid returns a level as it is wired: a ring is one row.
func (m *Machine) grid(level int) Grid {
	g := [levels]Grid{m.Packages, m.Cubes, m.Routers}[level]
	if level == packageLevel && m.Topology == "ring" {
		g.Rows, g.Cols = 1, g.count()
	}
	return g
}

// size returns the number of PEs in one node of a level.
func (m *Machine) size(level int) int {
	return [levels]int{m.Cubes.count() * m.Routers.count(), m.Routers.count(), 1}[level]
}

func (m *Machine) pes() int { return m.Packages.count() * m.size(packageLevel) }

// index returns the place in its grid of the node that holds a PE.
func (m *Machine) index(level, pe int) int { return pe / m.size(level) % m.grid(level).count() }

// name returns "p1", "p1.c5" or "p1.c5.r3" for the node that holds a PE.
func (m *Machine) name(level, pe int) (name string) {
	for l, letter := range []string{"p", ".c", ".r"}[:level+1] {
		name += letter + strconv.Itoa(m.index(l, pe))
	}
	return name
}

func (m *Machine) peName(pe int) string {
	return m.name(cubeLevel, pe) + ".pe" + strconv.Itoa(m.index(routerLevel, pe))
}

var placePattern = regexp.MustCompile(`^p(\d{1,9})(?:\.c(\d{1,9})(?:\.pe(\d{1,9}))?)?$`)

// locate returns the first PE of "p1", "p1.c5" or "p1.c5.pe3", and which of those it is.
func (m *Machine) locate(name string) (pe, level int, err error) {
	match := placePattern.FindStringSubmatch(name)
	if match == nil {
		return 0, 0, invalid("", "%.40q is not a place: write p1 for a package, p1.c5 for a cube or p1.c5.pe3 for a PE", name)
	}
	for l, digits := range match[1:] {
		if index, err := strconv.Atoi(digits); err == nil {
			if index >= m.grid(l).count() {
				return 0, 0, invalid("", "the machine has no %s: its last PE is %s", name, m.peName(m.pes()-1))
			}
			pe, level = pe+index*m.size(l), l
		}
	}
	return pe, level, nil
}

// direction is a step along a row or a column.
type direction struct{ rows, cols int }

// step returns the next place from a to b in a grid: along the row first, and
// the shorter way round where the grid wraps.
func (m *Machine) step(level, a, b int) (next int, d direction) {
	g := m.grid(level)
	towards := func(from, to, length int) int {
		forward := to > from
		if level == packageLevel && m.Topology != "mesh" {
			forward = 2*((to-from+length)%length) <= length
		}
		if forward {
			return 1
		}
		return -1
	}
	row, col := a/g.Cols, a%g.Cols
	if col != b%g.Cols {
		d.cols = towards(col, b%g.Cols, g.Cols)
	} else {
		d.rows = towards(row, b/g.Cols, g.Rows)
	}
	return (row+d.rows+g.Rows)%g.Rows*g.Cols + (col+d.cols+g.Cols)%g.Cols, d
}

func (m *Machine) neighbours(level, from, to int) bool {
	a, b := m.index(level, from), m.index(level, to)
	next, _ := m.step(level, a, b)
	return a != b && next == b && to-from == (b-a)*m.size(level)
}

// port returns the router, counted within a node of a level, where the link in
// a direction leaves it: in the middle of that edge.
func (m *Machine) port(level int, d direction) (router int) {
	edge := func(step, length int) int { return [3]int{0, length / 2, length - 1}[step+1] }
	for l := level + 1; l < levels; l++ {
		g := m.grid(l)
		router += (edge(d.rows, g.Rows)*g.Cols + edge(d.cols, g.Cols)) * m.size(l)
	}
	return router
}

// walk visits each hop from one router to another, within one grid of a level.
func (m *Machine) walk(level, from, to int, visit func(level, from, to int)) {
	if level == levels {
		return
	}
	for size := m.size(level); m.index(level, from) != m.index(level, to); {
		here := from - from%size
		next, d := m.step(level, m.index(level, from), m.index(level, to))
		there := here + (next-m.index(level, from))*size
		m.walk(level+1, from, here+m.port(level, d), visit)
		visit(level, here, there)
		from = there + m.port(level, direction{-d.rows, -d.cols})
	}
	m.walk(level+1, from, to, visit)
}
