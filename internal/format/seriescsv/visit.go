package seriescsv

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/sluice-xray/sluice/frame"
)

// Visit reads the described series a row at a time. It gives each row's place among the points, and among that point's cells.
func (d Description) Visit(path string, visit func(point, cell int, p Point, c Cell) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return d.visit(path, file, visit)
}

func (d Description) visit(path string, file io.Reader, visit func(point, cell int, p Point, c Cell) error) error {
	rows, each := csv.NewReader(bufio.NewReaderSize(file, 1<<16)), d.Cells()
	rows.ReuseRecord, rows.FieldsPerRecord = true, len(d.columns())
	if _, err := rows.Read(); err != nil {
		return fmt.Errorf("%s: %w: its header: %w", path, frame.ErrCorrupt, err)
	}
	count := int(d.Points) * each
	for i := range count {
		var p Point
		var c Cell
		row, err := rows.Read()
		if err == nil {
			err = cmp.Or(p.parse(row[len(d.Columns):]), c.parse(row[len(row)-len(cellColumns):]))
		}
		if err != nil {
			return fmt.Errorf("%s: %w: its row %d of %d: %w", path, frame.ErrCorrupt, i+1, count, err)
		} else if err := visit(i/each, i%each, p, c); err != nil {
			return err
		}
	}
	if _, err := rows.Read(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w: it has more than its %d rows", path, frame.ErrCorrupt, count)
	}
	return nil
}
