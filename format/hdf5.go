package format

import (
	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/clust"
	"github.com/sluice-xray/sluice/internal/format/h5"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/records"
)

func kindOfHDF5(path string) (Kind, error) {
	clusters, err := h5.HoldsClusters(path)
	if clusters {
		return Clusters, err
	}
	return Frames, err
}

func openHDF5Frames(path string, o FrameOptions) (frame.Source, error) {
	return h5.Open(path, h5.Options{Dataset: o.Dataset, BySlot: o.ByPosition})
}

func createHDF5Frames(f *output.File, info frame.Info) (frameEncoder, error) {
	return h5.CreateFrames(f.Name(), info)
}

func createHDF5Clusters(f *output.File, layout cluster.Layout) (clusterEncoder, error) {
	return h5.CreateClusters(f.Name(), layout)
}

func openHDF5Clusters(path string, _ clust.Options) (*records.File, error) {
	return h5.OpenClusters(path)
}
