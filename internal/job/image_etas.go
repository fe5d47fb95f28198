package job

import (
	"context"
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/rows"
)

var etaList = rows.List{Kind: "etas", Unit: "cluster", Fields: []npy.Field{
	{Name: "frame", Type: frame.Uint64}, {Name: "x", Type: frame.Uint16}, {Name: "y", Type: frame.Uint16}, {Name: "corner", Type: frame.Uint32},
	{Name: "eta_x", Type: frame.Float64}, {Name: "eta_y", Type: frame.Float64}, {Name: "sum", Type: frame.Float64},
}}

// etaFile is a list of η.
type etaFile struct {
	*rows.Writer
	path string
}

// createEtas returns nil if the path is empty.
func (r *run) createEtas(path string) (*etaFile, error) {
	if err := output.CheckName(path, "a list of etas", ".npy"); err != nil || path == "" {
		return nil, err
	}
	w, err := rows.Create(path, etaList, r.policy)
	if err != nil {
		return nil, err
	}
	r.keep(w)
	return &etaFile{w, path}, nil
}

// writeEtas fills the file, and commits it.
func (f *etaFile) writeEtas(ctx context.Context, sources []cluster.Source, method eta.Method) error {
	for _, src := range sources {
		if err := f.addEtas(ctx, src, method); err != nil {
			return err
		}
	}
	return f.Commit(rows.Description{Settings: map[string]eta.Method{"method": method}})
}

func (f *etaFile) addEtas(ctx context.Context, src cluster.Source, method eta.Method) error {
	var scratch cluster.Batch
	var values []eta.Value
	for position := range src.Len() {
		if ctx.Err() != nil {
			return fmt.Errorf("stopped writing %s: %w", f.path, context.Cause(ctx))
		}
		clusters, err := src.ReadFrame(position, &scratch)
		if err != nil {
			return err
		}
		if values, err = method.Append(values[:0], clusters); err != nil {
			return fmt.Errorf("%s: %w", src.Name(), err)
		}
		err = f.Write(1, func(frames int) int64 { return int64(frames * len(values)) }, func(int) {
			for i, v := range values {
				c := clusters.At(i)
				f.Main.Add(clusters.Number, uint64(c.X()|c.Y()<<16|v.Corner<<32), math.Float64bits(v.X), math.Float64bits(v.Y), math.Float64bits(v.Sum))
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
