package study

import (
	"fmt"
	"html"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/sim/accel"
)

const (
	ink, blue, orange, green = "#1b2430", "#0072b2", "#d55e00", "#009e73"
	paleBlue, paleOrange     = "#e3f0f8", "#fbe9dc"
	paleGreen, grey          = "#dff3ed", "#8a94a3"
)

// drawing is an SVG picture of 600 × 400.
type drawing struct{ strings.Builder }

func newDrawing(title string) *drawing {
	d := &drawing{}
	d.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 600 400" font-family="Liberation Sans, Arial, sans-serif" text-anchor="middle">`)
	d.text(300, 22, 18, title)
	return d
}

func (d *drawing) svg() string { return d.String() + "</svg>" }

func (d *drawing) text(x, y, size float64, text string) {
	if size >= 6 {
		fmt.Fprintf(d, `<text x="%.1f" y="%.1f" font-size="%.1f" fill="%s">%s</text>`, x, y+0.35*size, size, ink, html.EscapeString(text))
	}
}

// box is centred on x and y, and has a line for each label.
func (d *drawing) box(x, y, width, height float64, fill, stroke string, labels ...string) {
	fmt.Fprintf(d, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" rx="%.1f" fill="%s" stroke="%s"/>`, x-width/2, y-height/2, width, height, min(5, height/4), fill, stroke)
	for i, label := range labels {
		size := min(14-2*float64(min(i, 1)), 1.7*width/float64(len(label)), 0.7*height/float64(len(labels)))
		d.text(x, y+16*(float64(i)-float64(len(labels)-1)/2), size, label)
	}
}

func (d *drawing) line(colour string, points ...float64) {
	fmt.Fprintf(d, `<polyline points="%s" fill="none" stroke="%s" stroke-width="2" stroke-linejoin="round"/>`, strings.Trim(fmt.Sprintf("%.1f", points), "[]"), colour)
}

// layout places a grid in the drawing.
type layout struct {
	rows, cols      int
	left, top, cell float64
}

func newLayout(rows, cols int, top, height float64) layout {
	cell := min(540/float64(cols), height/float64(rows), 150)
	return layout{rows, cols, 300 - cell*float64(cols-1)/2, top + height/2 - cell*float64(rows-1)/2, cell}
}

func (l layout) at(i int) (x, y float64) {
	return l.left + l.cell*float64(i%l.cols), l.top + l.cell*float64(i/l.cols)
}

// links joins neighbours, and with wrap the ends of each row and column.
func (d *drawing) links(l layout, wrap bool, colour func(a, b int) string) {
	for i := range l.rows * l.cols {
		x, y := l.at(i)
		out := 0.4 * l.cell
		if col := i % l.cols; col < l.cols-1 {
			d.line(colour(i, i+1), x, y, x+l.cell, y)
		} else if wrap && col > 0 {
			d.line(colour(i, i-col), x, y, x+out, y, x+out, y-0.85*out, l.left-out, y-0.85*out, l.left-out, y, l.left, y)
		}
		if row := i / l.cols; row < l.rows-1 {
			d.line(colour(i, i+l.cols), x, y, x, y+l.cell)
		} else if wrap && row > 0 {
			d.line(colour(i, i%l.cols), x, y, x, y+1.1*out, x+0.8*out, y+1.1*out, x+0.8*out, l.top-1.1*out, x, l.top-1.1*out, x, l.top)
		}
	}
}

// linkColour marks the links that the machine file sets apart, among those of names like prefix3.
func linkColour(m accel.Machine, prefix string) func(a, b int) string {
	return func(a, b int) string {
		from, to := prefix+strconv.Itoa(a), prefix+strconv.Itoa(b)
		for _, l := range m.Links {
			if l.From == from && l.To == to || l.From == to && l.To == from {
				return orange
			}
		}
		return grey
	}
}

func linkText(g accel.Grid) string {
	return fmt.Sprintf("links of %v GB/s and %v ns", g.LinkRate, g.LinkLatency)
}

func drawPackages(m accel.Machine) string {
	rows, cols := m.Packages.Rows, m.Packages.Cols
	if m.Topology == "ring" {
		rows, cols = 1, rows*cols
	}
	d, l := newDrawing(fmt.Sprintf("The machine: a %s of packages", m.Topology)), newLayout(rows, cols, 45, 320)
	d.links(l, m.Topology != "mesh", linkColour(m, "p"))
	for i := range rows * cols {
		x, y := l.at(i)
		d.box(x, y, 0.48*l.cell, 0.48*l.cell, paleBlue, blue, "p"+strconv.Itoa(i))
	}
	d.text(300, 385, 14, linkText(m.Packages))
	return d.svg()
}

func drawCubes(m accel.Machine) string {
	g := m.Cubes
	d, l := newDrawing("A package: a mesh of cubes"), newLayout(g.Rows, g.Cols, 45, 320)
	d.links(l, false, linkColour(m, "p0.c"))
	for i := range g.Rows * g.Cols {
		x, y := l.at(i)
		fill, stroke := paleBlue, blue
		if i == g.Rows/2*g.Cols+g.Cols/2 {
			fill, stroke = paleGreen, green
		}
		d.box(x, y, 0.6*l.cell, 0.6*l.cell, fill, stroke, "c"+strconv.Itoa(i))
	}
	d.text(300, 385, 14, linkText(g))
	return d.svg()
}

func drawRouters(m accel.Machine) string {
	g := m.Routers
	d, l := newDrawing("A cube: routers, PEs and memories"), newLayout(g.Rows, g.Cols, 55, 300)
	d.links(l, false, func(int, int) string { return grey })
	routers, channels := g.Rows*g.Cols, map[int]int{}
	for channel := range m.HBM.Channels {
		channels[channel*routers/m.HBM.Channels]++
	}
	for i := range routers {
		x, y := l.at(i)
		attach := func(right, down float64, fill, stroke, label string) {
			d.line(grey, x, y, x+right*0.27*l.cell, y+down*0.27*l.cell)
			d.box(x+right*0.27*l.cell, y+down*0.27*l.cell, 0.38*l.cell, 0.22*l.cell, fill, stroke, label)
		}
		attach(1, 1, paleBlue, blue, "pe"+strconv.Itoa(i))
		if channels[i] > 0 {
			attach(-1, -1, paleOrange, orange, strings.TrimSuffix("HBM ×"+strconv.Itoa(channels[i]), " ×1"))
		}
		if i == 0 {
			attach(1, -1, paleGreen, green, "SRAM")
		}
		d.box(x, y, 0.22*l.cell, 0.22*l.cell, "#fff", ink, "r"+strconv.Itoa(i))
	}
	d.text(300, 385, 14, linkText(g))
	return d.svg()
}

func drawPE(m accel.Machine) string {
	d, pe := newDrawing("A PE: its engines"), m.PE
	for _, wire := range [][]float64{{110, 90, 490, 90}, {300, 90, 300, 320}, {110, 205, 490, 205}, {110, 320, 300, 320}, {110, 205, 110, 320}, {490, 90, 490, 320}} {
		d.line(grey, wire...)
	}
	for i, labels := range [][]string{
		{"CPU", "runs the kernel"}, {"scheduler", fmt.Sprintf("%v ns a command", pe.Setup)}, {"math", fmt.Sprintf("%v elements/ns", pe.MathRate)},
		{"DMA read and write", fmt.Sprintf("HBM at %v GB/s", m.HBM.Rate)}, {"TCM", fmt.Sprintf("%v KiB, %v GB/s", float64(pe.TCMBytes)/1024, pe.TCMRate)}, {"fetch and store", pe.Ports + " ports"},
		{"router", fmt.Sprintf("%v GB/s",
			m.Routers.LinkRate)}, {"queues", fmt.Sprintf("%s in %s", words.Count(m.Queue.Slots, "slot"), strings.ToUpper(m.Queue.Memory))},
		{"GEMM", fmt.Sprintf("tiles of %d×%d×%d", pe.TileM, pe.TileK, pe.TileN)},
	} {
		fill, stroke := paleBlue, blue
		switch labels[0] {
		case "TCM":
			fill, stroke = paleOrange, orange
		case "router":
			fill, stroke = "#fff", ink
		}
		d.box(110+190*float64(i%3), 90+115*float64(i/3), 150, 62, fill, stroke, labels...)
	}
	return d.svg()
}
