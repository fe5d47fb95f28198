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
	r, err := h5.OpenClusters(path)
	if err != nil {
		return nil, err
	}
	f := &records.File{Layout: r.Layout(), Close: r.Close}
	if err := indexHDF5(f, r, path); err != nil {
		r.Close()
		return nil, err
	}
	var one cluster.Batch
	f.ReadFrame = func(position int, into []byte) error {
		one.Reset(r.Layout())
		if err := r.Read(position, 1, &one); err != nil {
			return err
		}
		copy(into, one.Frame(0).Records)
		return nil
	}
	return f, nil
}

func indexHDF5(f *records.File, r *h5.ClusterReader, path string) (err error) {
	for position := range r.Frames() {
		number, err := r.Number(position)
		if err != nil {
			return err
		}
		count, err := r.Count(position)
		if err != nil {
			return err
		}
		f.Index.Add(number, int64(count))
	}
	f.Meta, err = records.ParseMeta(path, r.Description())
	return err
}
