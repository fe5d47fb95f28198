package job

import (
	"context"
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

var (
	photonFields = []npy.Field{
		{Name: "frame", Type: frame.Uint64}, {Name: "x", Type: frame.Float64}, {Name: "y", Type: frame.Float64}, {Name: "energy", Type: frame.Float64},
	}
	etaFields = []npy.Field{
		{Name: "frame", Type: frame.Uint64}, {Name: "x", Type: frame.Uint16}, {Name: "y", Type: frame.Uint16}, {Name: "corner", Type: frame.Uint32},
		{Name: "eta_x", Type: frame.Float64}, {Name: "eta_y", Type: frame.Float64}, {Name: "sum", Type: frame.Float64},
	}
)

// recordFile is a structured .npy that grows, with its JSON.
type recordFile struct {
	main, sidecar *output.File
	kind          string
	fields        []npy.Field
	rows          int64
	words         []uint64
}

// createRecords returns nil if the path is empty.
func (r *run) createRecords(path, kind string, fields []npy.Field) (*recordFile, error) {
	if err := output.CheckName(path, "a list of "+kind, ".npy"); err != nil || path == "" {
		return nil, err
	}
	files, err := r.createAll(WithSidecars(path)...)
	if err != nil {
		return nil, err
	}
	f := &recordFile{main: files[0], sidecar: files[1], kind: kind, fields: fields}
	_, err = f.main.Write(npy.RecordHeader(fields, 0))
	return f, err
}

func (f *recordFile) write(rows int, words []uint64) error {
	f.rows, f.words = f.rows+int64(rows), words[:0]
	_, err := f.main.Write(unsafeslice.Bytes(words))
	return err
}

func (f *recordFile) writePhotons(photons []eta.Photon) error {
	words := f.words
	for _, p := range photons {
		words = append(words, p.Frame, math.Float64bits(p.X), math.Float64bits(p.Y), math.Float64bits(p.Energy))
	}
	return f.write(len(photons), words)
}

// writeEtas fills the file, and commits it.
func (f *recordFile) writeEtas(ctx context.Context, sources []cluster.Source, method eta.Method) error {
	for _, src := range sources {
		if err := f.addEtas(ctx, src, method); err != nil {
			return err
		}
	}
	return f.commit(map[string]eta.Method{"method": method}, nil)
}

func (f *recordFile) addEtas(ctx context.Context, src cluster.Source, method eta.Method) error {
	var scratch cluster.Batch
	var values []eta.Value
	for position := range src.Len() {
		if ctx.Err() != nil {
			return fmt.Errorf("stopped writing %s: %w", f.main.Path(), context.Cause(ctx))
		}
		clusters, err := src.ReadFrame(position, &scratch)
		if err != nil {
			return err
		}
		if values, err = method.Append(values[:0], clusters); err != nil {
			return fmt.Errorf("%s: %w", src.Name(), err)
		}
		words := f.words
		for i, v := range values {
			c := clusters.At(i)
			words = append(words, clusters.Number, uint64(c.X()|c.Y()<<16|v.Corner<<32), math.Float64bits(v.X), math.Float64bits(v.Y), math.Float64bits(v.Sum))
		}
		if err := f.write(len(values), words); err != nil {
			return err
		}
	}
	return nil
}

func (f *recordFile) commit(settings, summary any) error {
	if _, err := f.main.WriteAt(npy.RecordHeader(f.fields, f.rows), 0); err != nil {
		return err
	}
	err := f.sidecar.WriteJSON(struct {
		sidecar.Header
		Settings any `json:"settings"`
		Summary  any `json:"summary,omitempty"`
	}{sidecar.HeaderOf(f.kind), settings, summary})
	if err != nil {
		return err
	}
	return output.Commit(f.sidecar, f.main)
}
