package parquet

import (
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/sluice-xray/sluice/internal/format/photonlist"
	"github.com/sluice-xray/sluice/internal/format/series"
	"github.com/sluice-xray/sluice/internal/format/shrink"
	"github.com/sluice-xray/sluice/photon"
)

// Photons returns the schema of photons. Their doubles are split into planes of bytes,
// because most of those are nearly constant or zero.
func Photons() Schema {
	s := Schema{name: "photons", recordBytes: photonlist.RecordBytes, columns: []column{numberColumn}, pageBytes: 512 << 10, codec: new(planeCodec)}
	for _, c := range photonlist.Columns {
		storage := ",dict"
		if isReal(c.Type) {
			storage = ",split"
		}
		s.columns = append(s.columns, column{c.Name, slot{c.Offset, c.Type}, storage})
	}
	return s
}

// HoldsPhotons reports whether a file is meant to hold photons, even if it lacks a column.
func HoldsPhotons(path string) (holds bool, err error) {
	t, err := openPhotons(path, func(_ *photonTable, f *parquet.File, _ io.ReaderAt) error {
		root := f.Root()
		holds = root.Column(columnName(firstCellColumn)) == nil && (root.Column("energy") != nil || isReal(columnType(root.Column("x"))))
		return nil
	})
	if err != nil {
		return false, err
	}
	return holds, t.Close()
}

// photonTable has the columns of a photonlist.Table after the frame's number. Others are ignored.
type photonTable struct{ columnFile }

// OpenPhotons is the photonlist.Opener of a file that Sluice wrote, or of another with the same columns.
func OpenPhotons(path string) (photonlist.Table, *photonlist.Meta, error) {
	t, err := openPhotons(path, (*photonTable).addColumns)
	if err != nil {
		return nil, nil, err
	}
	meta, err := photonlist.ParseMeta(path, []byte(t.metadata))
	if err != nil {
		_ = t.Close()
		return nil, nil, err
	}
	return t, meta, nil
}

func openPhotons(path string, then func(*photonTable, *parquet.File, io.ReaderAt) error) (*photonTable, error) {
	return series.Open(path, func(file *series.Handle, size int64) (_ *photonTable, err error) {
		t, r := &photonTable{columnFile{path: path, closer: file}}, shrink.Guarded{File: file, Size: size}
		defer t.explain(&err)
		f, err := t.openFooter(r, size)
		if err != nil {
			return nil, err
		}
		return t, then(t, f, r)
	})
}

func (t *photonTable) addColumns(f *parquet.File, r io.ReaderAt) error {
	for i, c := range Photons().columns {
		leaf := f.Root().Column(c.name)
		if leaf == nil && i == 1+photonlist.Shared {
			break
		}
		if typ := columnType(leaf); typ == "" || isReal(typ) != isReal(c.typ) {
			return fmt.Errorf("its column %q is missing or of the wrong type; %s", c.name, photonlist.Wanted)
		}
		if err := t.addColumn(f, r, leaf); err != nil {
			return err
		}
	}
	return nil
}

func (t *photonTable) ReadPhotons(first int64, into []photon.Photon) (err error) {
	defer t.explain(&err)
	for photons := range slices.Chunk(into, sliceRows) {
		for i := range photons {
			photons[i].Shared = 1
		}
		for column := range len(t.columns) - 1 {
			values, err := t.readColumn(1+column, first, len(photons))
			if err != nil {
				return err
			}
			for i, v := range values {
				switch {
				case column == photonlist.Shared:
					photons[i].Shared = int(integer(v))
				case v.Kind() == parquet.Float:
					*photonlist.Real(&photons[i], column) = float64(v.Float())
				default:
					*photonlist.Real(&photons[i], column) = v.Double()
				}
			}
		}
		first += sliceRows
	}
	return nil
}
