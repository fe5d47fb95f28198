package report

import (
	"cmp"
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/npy"
)

// list is a structured array of events.
type list struct {
	*npy.Table
	path                 string
	number, x, y, energy npy.Column
}

func (b *builder) addEvents(path string) error {
	array, err := npy.OpenTable(path)
	if err != nil {
		return err
	}
	defer array.Close()
	l := list{array, path, array.Column("frame"), array.Column("x"), array.Column("y"), array.Column("energy")}
	if !l.number.IsInteger() || !l.x.IsReal() || !l.y.IsReal() || !l.energy.IsReal() {
		return fmt.Errorf("%s has the fields %s, but events have a whole frame and a real x, y and energy", path, array.Names())
	}
	d, err := readDescription(path, eventsKind)
	if err != nil {
		return err
	}
	s, p := b.section(photonsPlace, "Events", path, spectrumTopic, hitsTopic), photons{noun: "events", energy: "energy", count: array.Rows(), hits: newHitMap(d.Shape)}
	p.unit = b.addProvenance(s, provenance{path: path, shape: d.Shape, settings: d.Settings, summary: d.Summary, corrections: correctionsIn(d.Summary), tellsPhotonsApart: true})
	b.read[identity(format.EventPixelsPath(path))] = true
	if err := b.countList(l, &p); err != nil {
		return err
	}
	s.AddFact(s.Title, "%s", words.Grouped(p.count))
	b.drawPhotons(s, p)
	return nil
}

func (b *builder) eachRow(l list, visit func(row []byte)) error {
	const piece = 1 << 16
	for first := int64(0); first < l.Rows(); first += piece {
		err := l.Visit(first, int(min(piece, l.Rows()-first)), func(_ int, row []byte) error {
			visit(row)
			return nil
		})
		if err := cmp.Or(err, b.stopped(l.path)); err != nil {
			return err
		}
	}
	return nil
}

// countList reads the list twice: for the ranges, and to fill them.
func (b *builder) countList(l list, p *photons) error {
	var sample []float64
	first, last, seen := uint64(math.MaxUint64), uint64(0), int64(0)
	err := b.eachRow(l, func(row []byte) {
		number, _ := l.number.Integer(row)
		first, last = min(first, number), max(last, number)
		seen++
		if seen%(l.Rows()/sampleSize+1) == 0 {
			sample = append(sample, l.energy.Real(row))
		}
	})
	if err != nil || seen == 0 {
		return err
	}
	r := newRate(first, last)
	r.countEveryNumber()
	p.spectrum, p.rate = newSpectrum(sample), r
	return b.eachRow(l, func(row []byte) {
		if number, _ := l.number.Integer(row); number >= first && number <= last {
			r.hits[r.bin(number)]++
		}
		p.spectrum.add(l.energy.Real(row))
		if x, y := l.x.Real(row), l.y.Real(row); min(x, y) >= 0 && max(x, y) < frame.MaxPixels {
			p.hits.add(int(x), int(y))
		}
	})
}
