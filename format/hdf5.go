package format

import (
	"cmp"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/format/h5"
	"github.com/sluice-xray/sluice/internal/format/records"
)

func openHDF5Clusters(path string) (*records.File, error) {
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
		number, numberErr := r.Number(position)
		count, countErr := r.Count(position)
		if err := cmp.Or(numberErr, countErr); err != nil {
			return err
		}
		f.Index.Add(number, int64(count))
	}
	f.Meta, err = records.ParseMeta(path, r.Description())
	return err
}
