package format

import (
	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/clust"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/npyclusters"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/records"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

func kindOfArray(path string) (Kind, error) {
	structured, err := npy.IsStructured(path)
	if err != nil {
		return Frames, err
	}
	name, text, err := sidecar.Read(path)
	if err != nil {
		return "", err
	}
	header, err := sidecar.ParseHeader(name, text)
	switch kind := Kind(header.Kind); {
	case structured && kind != "" && kind != Clusters:
		return Records, err
	case structured:
		return Clusters, err
	case kind == Pedestal || kind == Histogram:
		return kind, err
	}
	return Frames, err
}

type npyFrameEncoder struct {
	file *output.File
	info frame.Info // with the frames written so far
	skip int        // 1 to leave out the axis of frames
}

func createNpyFrames(f *output.File, info frame.Info) (frameEncoder, error) {
	return startNpy(f, info, 0)
}

func createNpyImages(f *output.File, info frame.Info) (frameEncoder, error) {
	if info.Frames == 1 {
		return startNpy(f, info, 1)
	}
	return startNpy(f, info, 0)
}

func startNpy(f *output.File, info frame.Info, skip int) (frameEncoder, error) {
	info.Frames = 0
	e := &npyFrameEncoder{f, info, skip}
	_, err := f.Write(e.header())
	return e, err
}

func (e *npyFrameEncoder) header() []byte {
	return npy.Header(e.info.Type, []int{e.info.Frames, e.info.Shape.Rows, e.info.Shape.Cols}[e.skip:])
}

func (e *npyFrameEncoder) Write(b frame.Batch) error {
	e.info.Frames += b.Len()
	_, err := e.file.Write(b.Pixels)
	return err
}

func (e *npyFrameEncoder) Finish() error {
	_, err := e.file.WriteAt(e.header(), 0)
	return err
}

func openNpyClusters(path string, _ clust.Options) (*records.File, error) {
	meta, err := records.ReadMeta(path)
	if err != nil {
		return nil, err
	}
	table, err := npyclusters.Open(path)
	if err != nil {
		return nil, err
	}
	return records.FromTable(path, table, meta)
}

func createNpyClusters(f *output.File, layout cluster.Layout) (clusterEncoder, error) {
	_, err := f.Write(npyclusters.Header(layout, 0))
	return &npyClusterEncoder{file: f, layout: layout}, err
}

type npyClusterEncoder struct {
	file   *output.File
	layout cluster.Layout
	count  int64
	rows   []byte
}

func (e *npyClusterEncoder) Write(b *cluster.Batch) error {
	e.rows, e.count = npyclusters.Append(e.rows[:0], b), e.count+int64(b.Clusters())
	_, err := e.file.Write(e.rows)
	return err
}

func (e *npyClusterEncoder) Finish([]byte) error {
	_, err := e.file.WriteAt(npyclusters.Header(e.layout, e.count), 0)
	return err
}
