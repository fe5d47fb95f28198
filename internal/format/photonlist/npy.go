package photonlist

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/photon"
)

// RowBytes is the size of a row in a structured array: the frame's number, and then a record.
const RowBytes = 8 + RecordBytes

// ArrayHeader returns the header of a structured array. Its length does not depend on count.
func ArrayHeader(count int64) []byte {
	fields := []npy.Field{{Name: "frame", Type: frame.Uint64}}
	for _, c := range Columns {
		fields = append(fields, npy.Field{Name: c.Name, Type: c.Type})
	}
	return npy.RecordHeader(fields, count)
}

// AppendRows appends photons as the rows of such an array.
func AppendRows(rows []byte, photons []photon.Photon) []byte {
	for _, p := range photons {
		rows = AppendRecords(binary.LittleEndian.AppendUint64(rows, p.Frame), p)
	}
	return rows
}

// Memory is a Table of such rows.
type Memory []byte

// Rows implements Table.
func (m Memory) Rows() int64 { return int64(len(m) / RowBytes) }

// ReadNumbers implements Table.
func (m Memory) ReadNumbers(first int64, into []uint64) error {
	for i := range into {
		into[i] = binary.LittleEndian.Uint64(m[(int(first)+i)*RowBytes:])
	}
	return nil
}

// ReadPhotons implements Table.
func (m Memory) ReadPhotons(first int64, into []photon.Photon) error {
	for i := range into {
		record := m[(int(first)+i+1)*RowBytes-RecordBytes:]
		for column, c := range Columns[:Shared] {
			*Real(&into[i], column) = math.Float64frombits(binary.LittleEndian.Uint64(record[c.Offset:]))
		}
		into[i].Shared = int(record[Columns[Shared].Offset])
	}
	return nil
}

// Close implements Table.
func (Memory) Close() error { return nil }

// array is a Table on a .npy. Other fields are ignored.
type array struct {
	*npy.Table
	number  npy.Column
	columns [len(Columns)]npy.Column
}

// IsArray reports whether a structured .npy is meant to hold photons, even if it lacks a field.
func IsArray(path string) bool {
	t, err := npy.OpenTable(path)
	if err != nil {
		return false
	}
	defer t.Close()
	x := t.Column("x")
	return t.Column("data").Name == "" && (t.Column("energy").Name != "" || x.IsReal())
}

// OpenArray is the Opener of a .npy, with the JSON beside it.
func OpenArray(path string) (Table, *Meta, error) {
	table, err := npy.OpenTable(path)
	if err != nil {
		return nil, nil, err
	}
	a := &array{Table: table, number: table.Column("frame")}
	for i, c := range Columns {
		a.columns[i] = table.Column(c.Name)
	}
	c := &a.columns
	meta, err := readSidecar(path, table.Rows())
	if !a.number.IsInteger() || !c[X].IsReal() || !c[Y].IsReal() || !c[Energy].IsReal() || c[Shared].Name != "" && !c[Shared].IsInteger() {
		err = fmt.Errorf("%s has the fields %s, but %s", path, table.Names(), Wanted)
	}
	if err != nil {
		_ = table.Close()
		return nil, nil, err
	}
	return a, meta, nil
}

// readSidecar leaves the seal alone if the JSON counts other rows, as after they were filtered. New warns of that.
func readSidecar(path string, rows int64) (*Meta, error) {
	name, text, err := sidecar.Read(path)
	if err != nil {
		return nil, err
	}
	meta, err := ParseMeta(name, text)
	if meta == nil || meta.Runs != nil && meta.Photons != rows {
		return meta, err
	}
	return meta, sidecar.VerifyText(path, name, text, sidecar.Sample)
}

func (a *array) ReadNumbers(first int64, into []uint64) error {
	return a.Visit(first, len(into), func(i int, row []byte) error {
		var ok bool
		if into[i], ok = a.number.Integer(row); !ok {
			return errors.New("its frame number is negative")
		}
		return nil
	})
}

func (a *array) ReadPhotons(first int64, into []photon.Photon) error {
	c := &a.columns
	return a.Visit(first, len(into), func(i int, row []byte) error {
		p := &into[i]
		if p.X, p.Y, p.Energy, p.Shared = c[X].Real(row), c[Y].Real(row), c[Energy].Real(row), 1; c[Shared].Name == "" {
			return nil
		}
		shared, ok := c[Shared].Integer(row)
		if p.Shared = int(shared); !ok {
			return errors.New("its shared is negative")
		}
		return nil
	})
}
