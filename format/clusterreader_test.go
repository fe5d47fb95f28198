package format

import (
	"bytes"
	"errors"
	"path/filepath"
	"sync"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/clustertest"
)

func TestClusterReaderIsASourceForSeveralGoroutines(t *testing.T) {
	want := clustertest.Random(1, cluster.Layout{Size: 5, Type: frame.Int32}, clustertest.Run(1, 4, 0, 9, 1, 30, 2)...)
	var reduced cluster.Batch
	reduced.Reset(cluster.Layout{Size: 3, Type: frame.Int32})
	for i := range want.Len() {
		reduced.Append(want.Frame(i))
	}
	for _, name := range []string{"a.clust", "a.npy", "a.parquet"} {
		path := filepath.Join(t.TempDir(), name)
		w, err := CreateClusters(path, want.Layout(), CreateOptions{})
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(w.Write(want), w.Commit(Description{}), w.Close()); err != nil {
			t.Fatal(err)
		}
		for size, want := range map[int]*cluster.Batch{0: want, 3: &reduced} {
			r, err := OpenClusters(path, ClusterOptions{Reduce: size})
			if err != nil {
				t.Fatal(err)
			}
			var readers sync.WaitGroup
			for position := range r.Len() {
				readers.Go(func() {
					if f, err := r.ReadFrame(position, new(cluster.Batch)); err != nil || !bytes.Equal(f.Records, want.Frame(position).Records) {
						t.Errorf("%s: frame %d differs: %v", name, position, err)
					}
				})
			}
			readers.Wait()
			testenv.WantError(t, failure(r.ReadFrame(r.Len(), new(cluster.Batch))), name, "outside its 6 frames")
			r.Close()
		}
	}
}
