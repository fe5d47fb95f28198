package format

import (
	"encoding/binary"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/clust"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/npyclusters"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/photonlist"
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
	case structured && kind != "" && kind != Clusters && kind != Photons:
		return Records, err
	case structured && photonlist.IsArray(path):
		return Photons, err
	case structured:
		return Clusters, err
	case kind == Pedestal || kind == Histogram:
		return kind, err
	}
	return Frames, err
}

type npyFrameEncoder struct {
	file *output.File
	info frame.Info
	skip int // 1 to leave out the axis of frames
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
	e := &npyFrameEncoder{f, info, skip}
	_, err := f.Write(e.header(0))
	return e, err
}

func (e *npyFrameEncoder) header(frames int) []byte {
	return npy.Header(e.info.Type, []int{frames, e.info.Shape.Rows, e.info.Shape.Cols}[e.skip:])
}

func (e *npyFrameEncoder) Write(b frame.Batch) error {
	_, err := e.file.Write(b.Pixels)
	return err
}

func (e *npyFrameEncoder) Finish(m *frameMeta) error {
	return finishNpy(e.file, e.header(m.Frames), int64(m.Frames)*int64(e.info.FrameBytes()))
}

func finishNpy(file *output.File, header []byte, dataBytes int64) error {
	if _, err := file.WriteAt(header, 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(header)) + dataBytes)
}

func openNpyClusters(path string, _ clust.Options) (*records.File, error) {
	meta, seal, err := records.ReadMeta(path)
	if err != nil {
		return nil, err
	}
	table, err := npyclusters.Open(path)
	if err != nil {
		return nil, err
	}
	// A JSON that does not fit the rows, as after they were filtered, is left out with a warning.
	file, err := records.FromTable(path, table, meta)
	if err != nil || file.Meta == nil {
		return file, err
	}
	if err := sidecar.Verify(path, sidecar.Path(path), seal, sidecar.Sample); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func createNpyClusters(f *output.File, layout cluster.Layout) (listEncoder, error) {
	_, err := f.Write(npyclusters.Header(layout, 0))
	return &npyClusterEncoder{file: f, layout: layout}, err
}

type npyClusterEncoder struct {
	file   *output.File
	layout cluster.Layout
	rows   []byte
}

func (e *npyClusterEncoder) Write(frames []records.Frame) error {
	e.rows = e.rows[:0]
	for _, f := range frames {
		e.rows = npyclusters.Append(e.rows, cluster.Frame{Number: f.Number, Layout: e.layout, Records: f.Records})
	}
	_, err := e.file.Write(e.rows)
	return err
}

func (e *npyClusterEncoder) Finish(t records.Tally, _ []byte) error {
	return finishNpy(e.file, npyclusters.Header(e.layout, t.Rows), t.Rows*int64(npyclusters.RowBytes(e.layout)))
}

type npyPhotonEncoder struct {
	file *output.File
	rows []byte
}

func createNpyPhotons(f *output.File) (listEncoder, error) {
	_, err := f.Write(photonlist.ArrayHeader(0))
	return &npyPhotonEncoder{file: f}, err
}

func (e *npyPhotonEncoder) Write(frames []records.Frame) error {
	e.rows = e.rows[:0]
	for _, f := range frames {
		for record := range slices.Chunk(f.Records, photonlist.RecordBytes) {
			e.rows = append(binary.LittleEndian.AppendUint64(e.rows, f.Number), record...)
		}
	}
	_, err := e.file.Write(e.rows)
	return err
}

func (e *npyPhotonEncoder) Finish(t records.Tally, _ []byte) error {
	return finishNpy(e.file, photonlist.ArrayHeader(t.Rows), t.Rows*photonlist.RowBytes)
}
