package h5

import (
	"github.com/sluice-xray/sluice/internal/format/hdf5"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

// The root attributes that mark a file as Sluice's own, and their values.
const (
	formatAttribute  = "sluice_format"
	versionAttribute = "sluice_format_version"

	framesFormat   = "frames"
	clustersFormat = "clusters"
	formatVersion  = 1
)

// The chunks of written files: large enough to stream, small enough for short runs.
const (
	valueChunkBytes = 256 << 10
	tableChunkBytes = 32 << 10
)

func create(path, format string) (*hdf5.Writer, error) {
	w, err := hdf5.Create(path)
	if err != nil {
		return nil, err
	}
	w.Attribute("/", formatAttribute, format)
	w.Attribute("/", versionAttribute, formatVersion)
	return w, nil
}

// isOwn reports whether Sluice wrote the file in that format, and refuses a
// version that it does not know.
func isOwn(file *hdf5.File, format string) (bool, error) {
	if found, err := textAttribute(file, "/", formatAttribute); found != format {
		return false, err
	}
	value, err := file.Attribute("/", versionAttribute)
	version, _ := value.(int)
	switch {
	case err != nil:
		return false, err
	case version < 1:
		return false, corrupt(file.Path(), "it has no valid %s", versionAttribute)
	}
	err = sidecar.CheckVersion(file.Path(), version, formatVersion)
	return err == nil, err
}
