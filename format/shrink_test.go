package format

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/clustertest"
)

func halve(t *testing.T, path string) {
	t.Helper()
	testenv.Check(t, os.Truncate(path, testenv.Must(os.Stat(path)).Size()/2))
}

func wantShrunk(t *testing.T, err error, path string) {
	t.Helper()
	testenv.WantError(t, err, filepath.Base(path), "become shorter")
	if !errors.Is(err, frame.ErrCorrupt) || errors.Is(err, io.EOF) {
		t.Errorf("%v passes for a file's proper end", err)
	}
}

func TestFramesThatShrinkWhileTheyAreRead(t *testing.T) {
	info := frame.Info{Shape: frame.Shape{Rows: 64, Cols: 64}, Type: frame.Uint8, Frames: 200}
	eachFormat(t, "npy tif y4m h5 bin", func(t *testing.T, path string) {
		var o FrameOptions
		batch := frame.NewBatch(info, info.Frames)
		if filepath.Ext(path) == ".bin" {
			o.Shape, o.Type = info.Shape, info.Type
			testenv.Check(t, os.WriteFile(path, batch.Pixels, 0o666))
		} else {
			writeFrames(t, path, info, batch)
		}
		src := testenv.Must(OpenFrames(path, o))
		defer src.Close()
		testenv.Check(t, src.Read(0, batch))
		halve(t, path)
		wantShrunk(t, src.Read(0, batch), path)
	})
}

func TestARawRunThatShrinksWhileItIsRead(t *testing.T) {
	src := testenv.Must(OpenFrames(filepath.Join(testenv.Unpack(t, "receiver/moench_single"), "run_master_0.json"), FrameOptions{}))
	defer src.Close()
	data := src.Info().Files[len(src.Info().Files)-1]
	halve(t, data)
	wantShrunk(t, src.Read(0, frame.NewBatch(src.Info(), src.Info().Frames)), data)
}

func TestClustersThatShrinkWhileTheyAreRead(t *testing.T) {
	eachFormat(t, clusterFormats, func(t *testing.T, path string) {
		writeClusters(t, path, Description{}, clustertest.Random(1, usual, clustertest.Run(1, slices.Repeat([]int{500}, 200)...)...))
		r := testenv.Must(OpenClusters(path, ClusterOptions{}))
		defer r.Close()
		halve(t, path)
		var batch cluster.Batch
		var err error
		for err == nil {
			err = r.Read(&batch, 1)
		}
		wantShrunk(t, err, path)
	})
}
