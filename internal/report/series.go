package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/seriescsv"
	"github.com/sluice-xray/sluice/internal/report/plot"
)

func (b *builder) addSeries(path string) error {
	file, err := seriescsv.Describe(path)
	if err != nil {
		return err
	}
	s := b.section(sumsPlace, "Series", path)
	s.AddFact("Of", "%s", nameOf(file.Quantity))
	s.AddFact("Regions", "%s", words.Grouped(len(file.Regions)))
	if file.CutShort != nil {
		s.Warnings = append(s.Warnings, fmt.Errorf("%s was cut short, and lacks the end of its run", path))
	}
	switch d := s.addGroups(file.List); {
	case file.Points == 0:
		s.Warnings = append(s.Warnings, fmt.Errorf("%s has no rows, so there is nothing to draw", path))
	case d == nil:
		err = b.drawFrameSeries(s, path, file)
	default:
		var t *seriescsv.Table
		if t, err = seriescsv.Read(path); err == nil {
			b.drawRegions(s, d, t)
		}
	}
	s.addTable("Settings", file.Settings)
	s.addSumTotals(file.Summary)
	return err
}

// scatter is the mean of values from single frames.
type scatter struct {
	average
	first, squares float64 // the squares are about the first value, which keeps them exact
}

func (s *scatter) add(r reading) {
	if s.weight == 0 {
		s.first = r.value
	}
	if s.average.add(r, 1); isFinite(r.value) {
		s.squares += (r.value - s.first) * (r.value - s.first)
	}
}

// reading takes the error from the scatter, if there are enough frames or they have none of their own.
func (s *scatter) reading() reading {
	const enough = 32
	r, n := s.average.reading(), s.weight
	if n >= enough || n > 1 && !isFinite(r.err) {
		r.err = math.Sqrt(max(0, s.squares/n-(r.value-s.first)*(r.value-s.first)) / (n - 1))
	}
	return r
}

// drawFrameSeries reads the rows once, and keeps only the means of stretches of frames.
func (b *builder) drawFrameSeries(s *Section, path string, file seriescsv.Description) error {
	names, each := cellNames(file.Layout), pointsEach(int(file.Points))
	shown := min(len(names), mostCurves)
	type stretch struct {
		number, seconds average
		cells           [mostCurves]scatter
	}
	stretches := make([]stretch, (int(file.Points)+each-1)/each)
	totals, perPixel := make([]scatter, len(names)), make([]scatter, len(names))
	var first, last seriescsv.Point
	timed, ascending := true, true
	err := file.Visit(path, func(point, cell int, p seriescsv.Point, c seriescsv.Cell) error {
		r, into := ofOneFrame(file.Layout, p, c), &stretches[point/each]
		totals[cell].add(r)
		if perPixel[cell].add(reading{c.PerPixel, c.PerPixelError}); cell < shown {
			into.cells[cell].add(r)
		}
		if cell > 0 {
			return nil
		} else if point == 0 {
			first, last = p, p
		}
		timed = timed && p.Timestamp != seriescsv.NoTimestamp && p.Timestamp >= last.Timestamp
		ascending, last = ascending && p.Frame >= last.Frame, p
		into.number.add(reading{value: float64(p.Frame - first.Frame)}, 1)
		into.seconds.add(reading{value: float64(p.Timestamp-first.Timestamp) / 1e9}, 1)
		return b.stopped(path)
	})
	if err != nil {
		return err
	}

	a := axis{label: "frame number"}
	for i, stretch := range stretches {
		place := stretch.number.reading().value
		switch {
		case timed && last.Timestamp > first.Timestamp:
			a.label, place = "time since the first frame (s)", stretch.seconds.reading().value
		case !ascending: // as in several runs, each of which counts anew
			a.label, place = "frame, counted from 0", float64(i*each)+float64(each-1)/2
		case first.Frame > 1e7:
			a.label = fmt.Sprintf("frame number − %d", first.Frame)
		default:
			place += float64(first.Frame)
		}
		a.places = append(a.places, place)
	}
	var traces []plot.Trace
	for cell, name := range names[:shown] {
		traces = append(traces, traceOf(name, a.places, func(i int) reading { return stretches[i].cells[cell].reading() }))
	}
	s.AddFact("Frames", "%s", words.Grouped(file.Points))
	for some := range slices.Chunk(traces, plot.MostTraces) {
		b.draw(s, "Regions over time", a.graph("Regions over time", unitOf(file.Layout)+" per frame", some...),
			"With standard errors."+meansOf(int(file.Points), "frame")+onlyFirst(mostCurves, len(names), "region"))
	}
	s.addRegionValues(file.Layout, func(cell int) reading { return totals[cell].reading() })
	b.drawAcrossRegions(s, nil, file.Layout, func(_, cell int) reading { return perPixel[cell].reading() })
	return nil
}
