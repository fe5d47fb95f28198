package format

import (
	"fmt"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/format/records"
	"github.com/sluice-xray/sluice/internal/output"
)

func createHDF5Clusters(file *output.File, _ cluster.Layout) (clusterEncoder, error) {
	return nil, fmt.Errorf("cannot write %s: HDF5 is not supported", file.Path())
}

func openHDF5Clusters(path string) (*records.File, error) {
	return nil, fmt.Errorf("%s: HDF5 is not supported", path)
}

func holdsHDF5Clusters(string) (bool, error) { return false, nil }
