package format

import (
	"fmt"
	"os"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/internal/output"
	"github.com/sluice-xray/sluice/internal/unsafeslice"
	"github.com/sluice-xray/sluice/pedestal"
)

var (
	pedestalHeader = sidecar.Header{Kind: string(Pedestal), Version: 1}
	pedestalPlanes = []string{"mean", "noise", "warm_noise"}
)

// pedestalSidecar is the JSON beside a pedestal's .npy.
type pedestalSidecar struct {
	sidecar.Header
	frame.Shape
	Planes     []string `json:"planes"`
	Samples    int      `json:"samples"`
	Darks      int      `json:"darks"`
	CommonMode string   `json:"common_mode"`
}

// PedestalWriter is a pedestal file that has been checked, but does not exist yet.
type PedestalWriter struct{ files files }

// CreatePedestal starts a float64 .npy of shape (3, rows, columns) with the
// mean, the noise and the warm-up's noise. Defer Close.
func CreatePedestal(path string, o CreateOptions) (*PedestalWriter, error) {
	if formatOf(path) != formatNpy {
		return nil, fmt.Errorf("cannot write %s: the name of a pedestal file ends in .npy", path)
	}
	created, err := createFiles(path, true, o)
	if err != nil {
		return nil, err
	}
	return &PedestalWriter{created}, nil
}

// Commit writes the pedestal and gives the file its name.
func (w *PedestalWriter) Commit(p *pedestal.Pedestal) error {
	if err := p.Check(); err != nil {
		return err
	}
	planes := npy.Array{Shape: []int{len(pedestalPlanes), p.Shape.Rows, p.Shape.Cols}, Type: frame.Float64,
		Data: unsafeslice.Bytes(slices.Concat(p.Mean, p.Noise, p.WarmNoise))}
	if err := npy.WriteArray(w.files.main, planes); err != nil {
		return err
	}
	if err := w.files.sidecar.WriteJSON(pedestalSidecar{pedestalHeader, p.Shape, pedestalPlanes, p.Samples, p.Darks, p.CommonMode}); err != nil {
		return err
	}
	return w.files.commit()
}

// Close discards the file unless it was committed.
func (w *PedestalWriter) Close() error {
	w.files.discard()
	return nil
}

// ReadPedestal reads a pedestal file. The finder gives the same bytes from it
// as from the pedestal that was saved.
func ReadPedestal(path string) (*pedestal.Pedestal, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	if kind, err := KindOf(path); err != nil {
		return nil, err
	} else if kind != Pedestal {
		return nil, fmt.Errorf("%s is not a pedestal that Sluice saved, or was copied without %s; for dark frames give --dark", path, output.Sidecar(path))
	}
	name, text, err := sidecar.Read(path)
	if err != nil {
		return nil, err
	}
	var d pedestalSidecar
	if _, err := sidecar.Parse(name, text, pedestalHeader, &d); err != nil {
		return nil, err
	}
	array, err := npy.ReadArray(path)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(array.Shape, []int{len(pedestalPlanes), d.Rows, d.Cols}) {
		return nil, fmt.Errorf("%s: %w: its shape is %v, but %s describes 3 planes of %v", path, frame.ErrCorrupt, array.Shape, name, d.Shape)
	}
	values, n := array.Float64s(), d.Pixels()
	p := &pedestal.Pedestal{Name: path, Shape: d.Shape, Samples: d.Samples, Darks: d.Darks, CommonMode: d.CommonMode,
		Mean: values[:n:n], Noise: values[n : 2*n : 2*n], WarmNoise: values[2*n:]}
	if err := p.Check(); err != nil {
		return nil, err
	}
	return p, nil
}
