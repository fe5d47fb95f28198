package format

import (
	"github.com/sluice-xray/sluice/internal/format/h5"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

// Kind is what a file holds.
type Kind string

// The kinds of file.
const (
	Frames    Kind = "frames"
	Clusters  Kind = "clusters"
	Pedestal  Kind = "pedestal"
	Histogram Kind = "histogram"
	Records   Kind = "records" // a table of events, photons or fits
)

// KindOf says what a file holds. A name that it does not know means Frames,
// since headerless frames may have any name.
func KindOf(path string) (Kind, error) {
	var clusters bool
	var err error
	switch formatOf(path) {
	case formatClust, formatParquet:
		clusters = true
	case formatHDF5:
		clusters, err = h5.HoldsClusters(path)
	case formatNpy:
		return kindOfArray(path)
	}
	if clusters {
		return Clusters, err
	}
	return Frames, err
}

func kindOfArray(path string) (Kind, error) {
	structured, err := npy.IsStructured(path)
	if err != nil {
		return Frames, err
	}
	name, text, err := sidecar.Read(path)
	if err != nil {
		return "", err
	}
	header, err := sidecar.ParseHeader(name, text)
	switch kind := Kind(header.Kind); {
	case structured && kind != "" && kind != Clusters:
		return Records, err
	case structured:
		return Clusters, err
	case kind == Pedestal || kind == Histogram:
		return kind, err
	}
	return Frames, err
}
