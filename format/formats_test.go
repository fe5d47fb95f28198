package format

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/y4m"
)

func TestARowIsAllThatAFormatNeeds(t *testing.T) {
	defer func(known []fileFormat) { formats = known }(formats)
	formats = append(slices.Clone(formats), fileFormat{name: "film", extensions: []string{".film", ".flm"}, sidecar: true,
		openFrames: byPath(y4m.Open), createFrames: createY4M})
	dir, info := t.TempDir(), frame.Info{Name: "the pipe", Shape: frame.Shape{Rows: 1, Cols: 2}, Type: frame.Uint8, Frames: frame.Endless}

	path := filepath.Join(dir, "a.FLM")
	w, err := CreateFrames(path, info, CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	if err := errors.Join(w.Write(frame.Batch{Pixels: []byte{3, 4}, Meta: []frame.Meta{{Number: 9}}}), w.Commit()); err != nil {
		t.Fatal(err)
	}
	got := frame.NewBatch(info, 1)
	err = openedFrames(t, path).Read(0, got)
	if kind, _ := KindOf(path); err != nil || kind != Frames || got.Pixels[1] != 4 || got.Meta[0].Number != 9 {
		t.Errorf("got %s: %v, %v", kind, got, err)
	}

	unknown, layout := constantsFile(t, "a.txt", nil), cluster.Layout{Size: 3, Type: frame.Int32}
	for want, err := range map[string]error{
		".raw, .npy, .tif, .h5, .y4m, .dat or .film;":                                                        failure(OpenFrames(unknown, FrameOptions{})),
		"frames ends in .npy, .tif, .h5, .y4m or .film":                                                      failure(CreateFrames(unknown, info, CreateOptions{})),
		"a TIFF needs the number of frames first, and the pipe cannot tell it; use .npy, .h5, .y4m or .film": failure(CreateFrames(filepath.Join(dir, "a.tif"), info, CreateOptions{})),
		"image ends in .npy, .tif, .h5 or .png":                                                              failure(CreateImages(path, info.Shape, frame.Float32, 1, CreateOptions{})),
		": a file of clusters ends in .clust, .parquet, .npy or .h5":                                         failure(OpenClusters(path, ClusterOptions{})),
		"of a file of clusters ends in .clust, .parquet, .npy or .h5":                                        failure(CreateClusters(path, layout, CreateOptions{})),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
