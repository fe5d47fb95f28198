package format

import (
	"path/filepath"
	"strings"
)

// The formats, as Info and ClusterInfo name them.
const (
	formatClust   = "clust"
	formatParquet = "parquet"
	formatNpy     = "npy"
	formatHDF5    = "hdf5"
	formatTIFF    = "tiff"
	formatDat     = "dat"
	formatY4M     = "y4m"
)

var extensions = map[string]string{
	".clust": formatClust, ".parquet": formatParquet, ".npy": formatNpy, ".dat": formatDat, ".y4m": formatY4M,
	".h5": formatHDF5, ".hdf5": formatHDF5, ".nxs": formatHDF5, ".tif": formatTIFF, ".tiff": formatTIFF,
}

// formatOf returns nothing for an extension that names no one format.
func formatOf(path string) string { return extensions[strings.ToLower(filepath.Ext(path))] }
