package compare

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

// Open opens two files with one set of options. If just one of them does not
// state its layout, Size and Type are meant for that one.
func Open(pathA, pathB string, o format.ClusterOptions) (a, b *format.ClusterReader, err error) {
	open := func(path, other string) (*format.ClusterReader, error) {
		own := o
		if !isBare(path) && isBare(other) {
			own.Size, own.Type = 0, ""
		}
		return format.OpenClusters(path, own)
	}
	if a, err = open(pathA, pathB); err != nil {
		return nil, nil, err
	}
	if b, err = open(pathB, pathA); err != nil {
		a.Close()
		return nil, nil, err
	}
	return a, b, nil
}

// isBare reports whether a file is a .clust with no JSON beside it.
func isBare(path string) bool {
	_, err := os.Stat(sidecar.Path(path))
	return err != nil && strings.EqualFold(filepath.Ext(path), ".clust")
}
