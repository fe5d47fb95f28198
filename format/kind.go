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
		if clusters, err = npy.IsStructured(path); !clusters && err == nil {
			return kindOfArray(path)
		}
	}
	if clusters {
		return Clusters, err
	}
	return Frames, err
}

func kindOfArray(path string) (Kind, error) {
	name, text, err := sidecar.Read(path)
	if err != nil {
		return "", err
	}
	header, err := sidecar.ParseHeader(name, text)
	if kind := Kind(header.Kind); kind == Pedestal || kind == Histogram {
		return kind, err
	}
	return Frames, err
}
