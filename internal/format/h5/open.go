// Package h5 reads and writes frames and clusters in HDF5 files: the runs of
// slsReceiver, NeXus files, any 2-D or 3-D dataset, and Sluice's own layouts.
// docs/hdf5.md describes them.
package h5

import (
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/hdf5"
)

// Options say what a file leaves open.
type Options struct {
	Dataset string // or a NeXus group; if it is empty, Open chooses
	BySlot  bool   // join a run's ports by slot, whatever their frame numbers
}

// Open opens the frames of a file.
func Open(path string, o Options) (frame.Source, error) {
	file, err := hdf5.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	own, err := isOwn(file, framesFormat)
	if err != nil {
		return nil, err
	}
	if o.Dataset == "" {
		role, err := receiverRole(file)
		if err != nil {
			return nil, err
		}
		if role != notReceiver {
			return openRun(path, role, o.BySlot)
		}
		if clusters, err := holdsClusters(file); err != nil {
			return nil, err
		} else if clusters {
			return nil, fmt.Errorf("%s holds clusters, not frames", path)
		}
	}
	names, err := chooseDatasets(file, o.Dataset)
	if err != nil {
		return nil, err
	}
	return openStack(path, names, own && names[0] == framesDataset)
}

func corrupt(path, format string, args ...any) error {
	return fmt.Errorf("%s: %w: %s", path, frame.ErrCorrupt, fmt.Sprintf(format, args...))
}

// textAttribute returns "" for an attribute that is missing or is not text.
func textAttribute(file *hdf5.File, name, attribute string) (string, error) {
	value, err := file.Attribute(name, attribute)
	text, _ := value.(string)
	return text, err
}
