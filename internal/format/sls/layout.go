package sls

import (
	"encoding/binary"
	"fmt"
	"image"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/format/spanlist"
)

// JUNGFRAU and EIGER modules are 4 by 2 chips. The gaps are slsDetectorPackage's.
const (
	chipSide   = 256
	moduleCols = 4 * chipSide
	moduleRows = 2 * chipSide
	chipGap    = 2
	moduleGapX = 8
	moduleGapY = 36
)

// layout places ports in the assembled frame. Its rectangles are in pixels of
// the whole detector, without gaps.
type layout struct {
	*master
	view    image.Rectangle // what the frame shows
	cropped bool
	gaps    bool
}

// piece is a run of pixels that are consecutive in three places: in what the
// port sent, in what the receiver stored of that, and in the assembled frame.
type piece struct{ sent, stored, placed, n int }

func newLayout(m *master, o Options) (layout, error) {
	whole := image.Rect(0, 0, m.grid.X*m.port.Cols, m.grid.Y*m.port.Rows)
	l := layout{master: m, view: whole, gaps: o.GapPixels}
	switch {
	case m.detector == frame.Eiger && m.quad && m.grid != image.Pt(1, 2):
		return l, corrupt(m.path, "an EIGER quad has 1 by 2 ports, not %d by %d", m.grid.X, m.grid.Y)
	case m.detector == frame.Eiger && !m.quad && m.grid.X%2 != 0:
		return l, corrupt(m.path, "EIGER ports come in pairs, but there are %d in a row", m.grid.X)
	case l.gaps && m.detector != frame.Jungfrau && m.detector != frame.Eiger:
		return l, fmt.Errorf("%s: %w is for JUNGFRAU and EIGER, but this is a %s run", m.path, option.Named("gap-pixels"), m.detector)
	case o.ROI == 0 && len(m.rois) > 1:
		return l, fmt.Errorf("%s: the run has %d ROIs; choose one with %w to %d", m.path, len(m.rois), option.With("roi-index", 1), len(m.rois))
	case o.ROI < 0 || o.ROI > max(1, len(m.rois)):
		return l, fmt.Errorf("%s: %w is %d, but the run has %d ROIs, counted from 1", m.path, option.Named("roi-index"), o.ROI, len(m.rois))
	}
	if len(m.rois) > 0 {
		r := m.rois[max(0, o.ROI-1)]
		if r.xmin >= 0 || r.xmax >= 0 {
			l.view.Min.X, l.view.Max.X = r.xmin, r.xmax+1
		}
		if r.ymin >= 0 || r.ymax >= 0 {
			l.view.Min.Y, l.view.Max.Y = r.ymin, r.ymax+1
		}
		if l.view.Empty() || !l.view.In(whole) {
			return l, corrupt(m.path, "the ROI x %d to %d, y %d to %d is not inside the detector's %dx%d pixels",
				r.xmin, r.xmax, r.ymin, r.ymax, whole.Dy(), whole.Dx())
		}
		l.cropped = l.view != whole
	}
	if err := l.shape().Check(); err != nil {
		return l, fmt.Errorf("%s: %w", m.path, err)
	}
	if m.bits%8 != 0 && (l.view.Min.X%2 != 0 || l.view.Max.X%2 != 0 || m.port.Cols%2 != 0) {
		return l, fmt.Errorf("%s: columns %d:%d split the bytes that pairs of %d-bit pixels share, so the receiver cannot have stored them intact",
			m.path, l.view.Min.X, l.view.Max.X, m.bits)
	}
	return l, nil
}

// cell returns the place of a port in the grid. It goes by the port's index,
// since the EIGER simulator's headers have the wrong column.
func (l layout) cell(port int) image.Point {
	switch {
	case l.detector != frame.Eiger:
		return image.Pt(port/l.grid.Y, port%l.grid.Y)
	case l.quad:
		return image.Pt(0, 1-port)
	}
	half := port / 2
	return image.Pt(2*(half/l.grid.Y)+port%2, half%l.grid.Y)
}

func (l layout) area(port int) image.Rectangle {
	cell := l.cell(port)
	return image.Rect(0, 0, l.port.Cols, l.port.Rows).Add(image.Pt(cell.X*l.port.Cols, cell.Y*l.port.Rows))
}

// stored returns the part of a port that its files hold.
func (l layout) stored(port int) image.Rectangle { return l.area(port).Intersect(l.view) }

// spread returns where a pixel of the detector lies once the gaps are in.
func (l layout) spread(p image.Point) image.Point {
	if !l.gaps {
		return p
	}
	return p.Add(image.Pt(
		p.X/chipSide*chipGap+p.X/moduleCols*(moduleGapX-chipGap),
		p.Y/chipSide*chipGap+p.Y/moduleRows*(moduleGapY-chipGap)))
}

func (l layout) shape() frame.Shape {
	last := l.spread(l.view.Max.Sub(image.Pt(1, 1))).Sub(l.spread(l.view.Min))
	return frame.Shape{Rows: last.Y + 1, Cols: last.X + 1}
}

// pieces returns a port's pieces in stored order.
func (l layout) pieces(port int) (pieces []piece) {
	area, part := l.area(port), l.stored(port)
	origin, cols := l.spread(l.view.Min), l.shape().Cols
	mirrored := l.detector == frame.Eiger && !l.cropped && l.cell(port).Y%2 == 0
	stored := 0
	for y := part.Min.Y; y < part.Max.Y; y++ {
		row := y
		if mirrored {
			row = area.Min.Y + area.Max.Y - 1 - y
		}
		for x := part.Min.X; x < part.Max.X; {
			n := part.Max.X - x
			if l.gaps {
				n = min(n, chipSide-x%chipSide)
			}
			at := l.spread(image.Pt(x, row)).Sub(origin)
			next := piece{sent: (y-area.Min.Y)*l.port.Cols + x - area.Min.X, stored: stored, placed: at.Y*cols + at.X, n: n}
			if last := len(pieces) - 1; last >= 0 && pieces[last].continuesAs(next) {
				pieces[last].n += n
			} else {
				pieces = append(pieces, next)
			}
			x, stored = x+n, stored+n
		}
	}
	return pieces
}

func (p piece) continuesAs(next piece) bool {
	return p.sent+p.n == next.sent && p.placed+p.n == next.placed
}

// assembler is what files and streams share to make frames of their ports.
type assembler struct {
	layout    layout
	ports     []*port
	holes     []frame.Span // the pixels that no port supplies
	pixelMap  *PixelMap
	pixelSize int // in bytes, before any pixel map
}

// plan finds the pieces of each port, and the holes between them.
func (a *assembler) plan() {
	var covered []frame.Span
	for _, port := range a.ports {
		port.pieces = a.layout.pieces(port.index)
		for _, p := range port.pieces {
			covered = append(covered, frame.Span{Start: p.placed, End: p.placed + p.n})
		}
	}
	at := 0
	for _, span := range append(spanlist.Merge(covered), frame.Span{Start: a.layout.shape().Pixels()}) {
		if span.Start > at {
			a.holes = append(a.holes, frame.Span{Start: at, End: span.Start})
		}
		at = span.End
	}
}

func (a *assembler) place(pixels []byte, p piece) []byte {
	return pixels[p.placed*a.pixelSize : (p.placed+p.n)*a.pixelSize]
}

// unpack puts what a port has stored into a frame.
func (a *assembler) unpack(p *port, pixels, payload []byte) {
	for _, piece := range p.pieces {
		switch into, from := a.place(pixels, piece), payload[piece.stored*a.layout.bits/8:]; a.layout.bits {
		case 4:
			Unpack4(into, from)
		case 12:
			unpack12(into, from)
		default:
			copy(into, from)
		}
	}
}

// Ports returns the number of ports that make a frame.
func (a *assembler) Ports() int { return len(a.ports) }

// Unpack4 fills dst with an even number of 4-bit pixels, the low nibble first.
func Unpack4(dst, src []byte) {
	for ; len(dst) >= 8 && len(src) >= 4; dst, src = dst[8:], src[4:] {
		v := uint64(binary.LittleEndian.Uint32(src))
		v = (v | v<<16) & 0x0000FFFF0000FFFF
		v = (v | v<<8) & 0x00FF00FF00FF00FF
		binary.LittleEndian.PutUint64(dst, (v|v<<4)&0x0F0F0F0F0F0F0F0F)
	}
	for ; len(dst) >= 2; dst, src = dst[2:], src[1:] {
		dst[0], dst[1] = src[0]&15, src[0]>>4
	}
}

// unpack12 fills dst with an even number of 12-bit pixels as uint16, the low bits first.
func unpack12(dst, src []byte) {
	for ; len(dst) >= 8 && len(src) >= 8; dst, src = dst[8:], src[6:] {
		v := binary.LittleEndian.Uint64(src)
		v = v&0xFFFFFF | v<<8&0xFFFFFF00000000
		binary.LittleEndian.PutUint64(dst, v&0x00000FFF00000FFF|v<<4&0x0FFF00000FFF0000)
	}
	for ; len(dst) >= 4; dst, src = dst[4:], src[3:] {
		dst[0], dst[1] = src[0], src[1]&15
		dst[2], dst[3] = src[1]>>4|src[2]<<4, src[2]>>4
	}
}
