package seriescsv

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"unsafe"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

// leastRowBytes is the commas of a row.
const leastRowBytes = 8

// Describe reads the JSON beside a series, and checks that it was written with those rows.
func Describe(path string) (d Description, err error) {
	stat, err := os.Stat(path)
	if err != nil {
		return d, err
	}
	name, found, err := sidecar.Load(path, Kind, sidecar.Sample, &d)
	if err != nil {
		return d, err
	} else if !found {
		return d, fmt.Errorf("%s is not a series that Sluice wrote, or was copied without %s", path, output.Sidecar(path))
	}
	if err := d.check(stat.Size()); err != nil {
		return d, fmt.Errorf("%s: %w: %w", name, frame.ErrCorrupt, err)
	}
	return d, nil
}

func (d Description) check(fileBytes int64) error {
	if d.Cells() == 0 || d.Points < 0 || d.Points > fileBytes/leastRowBytes/int64(d.Cells()) || d.IsGrouped() && d.Points != int64(len(d.Groups)) {
		return errors.New("its regions, groups and points do not fit its file")
	}
	return d.CheckGroups()
}

// Read reads a whole series.
func Read(path string) (*Table, error) {
	d, err := Describe(path)
	if err != nil {
		return nil, err
	}
	if err := hostmem.Check(path, int(d.Points)*(int(unsafe.Sizeof(Point{}))+d.Cells()*int(unsafe.Sizeof(Cell{})))); err != nil {
		return nil, err
	}
	t := &Table{Description: d, Points: make([]Point, d.Points), Cells: make([]Cell, 0, int(d.Points)*d.Cells())}
	if err := d.Visit(path, func(point, _ int, p Point, c Cell) error {
		t.Points[point], t.Cells = p, append(t.Cells, c)
		return nil
	}); err != nil {
		return nil, err
	}
	return t, nil
}

func (p *Point) parse(texts []string) error {
	var errs [3]error
	p.Frame, errs[0] = strconv.ParseUint(cmp.Or(texts[0], "0"), 10, 64)
	if p.Timestamp = NoTimestamp; texts[1] != "" {
		p.Timestamp, errs[1] = strconv.ParseInt(texts[1], 10, 64)
	}
	p.Frames, errs[2] = strconv.ParseInt(texts[2], 10, 64)
	return cmp.Or(errs[:]...)
}

func (c *Cell) parse(texts []string) (err error) {
	for i, value := range [...]*float64{&c.Value, &c.Error, &c.Pixels, &c.Present, &c.PerPixel, &c.PerPixelError, &c.Saturated} {
		if *value = math.NaN(); texts[i] != "" && err == nil {
			*value, err = strconv.ParseFloat(texts[i], 64)
		}
	}
	return err
}
