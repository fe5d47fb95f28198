package h5

import (
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/hdf5"
	"github.com/sluice-xray/sluice/internal/format/hdf5/compose"
	"github.com/sluice-xray/sluice/internal/format/photonlist"
	"github.com/sluice-xray/sluice/photon"
)

func photonDataset(column int) string { return "/" + photonlist.Columns[column].Name }

// CreatePhotons starts a file for photons.
func CreatePhotons(file compose.Target) (*ListWriter, error) {
	var columns []listColumn
	for i, c := range photonlist.Columns {
		columns = append(columns, listColumn{name: photonDataset(i), typ: c.Type, offset: c.Offset})
	}
	return createList(file, photonsFormat, photonlist.RecordBytes, columns...)
}

// HoldsPhotons reports whether a file holds photons.
func HoldsPhotons(path string) (bool, error) {
	file, err := hdf5.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	if format, err := textAttribute(file, "/", formatAttribute); format != "" || err != nil {
		return format == photonsFormat, err
	}
	for _, name := range []string{listFrames, photonDataset(photonlist.X), photonDataset(photonlist.Y), photonDataset(photonlist.Energy)} {
		if dims, err := file.Dims(name); len(dims) != 1 {
			return false, err
		}
	}
	// Clusters may have an energy too, and so may the frames of a scan.
	dims, err := file.Dims(clusterData)
	return len(dims) == 0, err
}

// photonTable is a photonlist.Table. It needs no table of the frames, since the description has them.
type photonTable struct {
	*hdf5.File
	frames *column
	reals  []*hdf5.Dataset
	shared *column // or nil
	values []float64
}

// OpenPhotons is the photonlist.Opener of a file that Sluice wrote, or of another with the same datasets.
func OpenPhotons(path string) (_ photonlist.Table, meta *photonlist.Meta, err error) {
	file, err := hdf5.Open(path)
	if err != nil {
		return nil, nil, err
	}
	t := &photonTable{File: file}
	var text string
	if err = t.openColumns(); err == nil {
		text, err = descriptionOf(file)
	}
	if err == nil {
		meta, err = photonlist.ParseMeta(path, []byte(text))
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return t, meta, nil
}

func (t *photonTable) openColumns() error {
	if _, err := isOwn(t.File, photonsFormat); err != nil {
		return err
	}
	c := columns{file: t.File}
	if t.frames = c.open(listFrames, -1); c.err != nil {
		return c.err
	}
	for column := range photonlist.Shared {
		d, err := t.Dataset(photonDataset(column))
		switch {
		case err != nil:
			return err
		case !slices.Equal(d.Dims, t.frames.Dims):
			return corrupt(t.Path(), "%s has the shape %v, which does not fit the other datasets", d.Name, d.Dims)
		case d.Type != frame.Float32 && d.Type != frame.Float64:
			return fmt.Errorf("%s: %s does not hold floats; %s", t.Path(), d.Name, photonlist.Wanted)
		}
		t.reals = append(t.reals, d)
	}
	if kind, err := t.Kind(photonDataset(photonlist.Shared)); err != nil {
		return err
	} else if kind != hdf5.IsMissing {
		t.shared = c.open(photonDataset(photonlist.Shared), t.frames.Dims...)
	}
	return c.checkWritten(t.reals...)
}

func (t *photonTable) Rows() int64 { return int64(t.frames.Dims[0]) }

func (t *photonTable) ReadNumbers(first int64, into []uint64) error {
	return t.frames.readInto(first, into)
}

func (t *photonTable) ReadPhotons(first int64, into []photon.Photon) error {
	t.values = slices.Grow(t.values[:0], len(into))[:len(into)]
	for column, d := range t.reals {
		if err := d.Read(int(first), unsafeslice.Bytes(t.values), frame.Float64); err != nil {
			return err
		}
		for i, value := range t.values {
			*photonlist.Real(&into[i], column) = value
		}
	}
	if t.shared != nil {
		if err := t.shared.load(int(first), len(into)); err != nil {
			return err
		}
	}
	for i := range into {
		if into[i].Shared = 1; t.shared != nil {
			into[i].Shared = int(t.shared.cells[i])
		}
	}
	return nil
}
