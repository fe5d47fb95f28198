package python

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/assembly"
	"github.com/sluice-xray/sluice/internal/format/grouptable"
	"github.com/sluice-xray/sluice/internal/job"
)

// inputs are the objects that Python gives in place of files. Arrays have the axes that Python has checked.
type inputs struct {
	Frames, Darks, FlatFrames Frames
	Pedestal                  Pedestal
	Mask                      Array[uint8]
	NoiseMap, Levels, Gain    Array[float64]
	Clusters                  []clusterRows
	Photons                   []photonRows
	Spectra                   []*histogram
	Flat                      clusterRows
	FlatPhotons               photonRows
	Tables, Table             string
	Labels                    Array[float64]
	Curves, X, Errors         *ndarray
}

func (a inputs) forJob() (in job.Inputs, err error) {
	in = job.Inputs{Frames: a.Frames.Source, Darks: a.Darks.Source, Pedestal: a.Pedestal.Pedestal, Flat: a.Flat.Source, FlatPhotons: a.FlatPhotons.Source,
		FlatFrames: a.FlatFrames.Source, Curves: a.Curves.npy(), X: a.X.npy(), Errors: a.Errors.npy()}
	if a.Mask.Shape != nil {
		in.Mask = &frame.Mask{Name: "the mask", Shape: a.Mask.Plane(), Bad: make([]bool, len(a.Mask.Values))}
		for i, value := range a.Mask.Values {
			in.Mask.Bad[i] = value != 0
		}
	}
	if a.NoiseMap.Shape != nil {
		in.NoiseMap = &cluster.NoiseMap{Shape: a.NoiseMap.Plane(), Values: a.NoiseMap.Values}
		if err := in.NoiseMap.Check(); err != nil {
			return in, fmt.Errorf("the noise map: %w", err)
		}
	}
	if a.Labels.Shape != nil {
		in.Labels = &job.Labels{Shape: a.Labels.Plane(), Values: a.Labels.Values}
	}
	if a.Table != "" {
		if in.Table, err = grouptable.Read("the table", strings.NewReader(a.Table), nil); err != nil {
			return in, err
		}
	}
	in.Assembled.Mask, in.Assembled.NoiseMap = a.Mask.geometry, a.NoiseMap.geometry
	if in.Assembled.Lists, err = a.geometryOfLists(); err != nil {
		return in, err
	}
	for _, rows := range a.Clusters {
		in.Clusters = append(in.Clusters, rows.Source)
	}
	for _, rows := range a.Photons {
		in.Photons = append(in.Photons, rows.Source)
	}
	for _, h := range a.Spectra {
		spectra, err := h.shared()
		if err != nil {
			return in, err
		}
		in.Spectra = append(in.Spectra, spectra)
	}
	if in.Levels, err = constantsOf(a.Levels); err != nil {
		return in, err
	}
	if in.Gain, err = constantsOf(a.Gain); err != nil || a.Tables == "" {
		return in, err
	}
	in.Tables = new(eta.Tables)
	return in, json.Unmarshal([]byte(a.Tables), in.Tables)
}

// geometryOfLists refuses clusters and histograms of frames that were assembled in different ways.
func (a inputs) geometryOfLists() (shared frame.Geometry, _ error) {
	all := []frame.Geometry{a.Flat.geometry}
	for _, rows := range a.Clusters {
		all = append(all, rows.geometry)
	}
	for _, h := range a.Spectra {
		if h != nil {
			all = append(all, h.Counts.geometry)
		}
	}
	shared = cmp.Or(all...)
	for _, g := range all {
		if err := assembly.CheckMadeFrom("one array", g, frame.Info{Name: "another", Geometry: shared}); err != nil {
			return shared, err
		}
	}
	return shared, nil
}

// constantsOf takes one plane or several, and returns nil for None.
func constantsOf(a Array[float64]) (*energy.Constants, error) {
	switch {
	case a.Shape == nil:
		return nil, nil
	case len(a.Values) == 0:
		return nil, errors.New("an array of pedestals or gains is empty")
	}
	c, err := format.ConstantsOf("the array", a.Shape, a.Values)
	c.Geometry = a.geometry
	return &c, err
}

// describedHistogram has all of a Description in its JSON.
type describedHistogram struct {
	hist.Description
	Measured *hist.Spectra `json:"measured_spectra,omitzero"`
}

// histogram is a sluice.Histogram.
type histogram struct {
	describedHistogram
	Counts Array[uint32] // two for each count if it is Wide
}

// shared returns nil for None.
func (h *histogram) shared() (*hist.Histogram, error) {
	if h == nil {
		return nil, nil
	}
	h.Description.Measured = h.Measured
	counts := unsafeslice.Bytes(h.Counts.Values)
	if err := h.CheckLayout(); err != nil {
		return nil, fmt.Errorf("the histogram: %w", err)
	} else if len(counts) != h.CountBytes() {
		return nil, fmt.Errorf("the histogram's counts do not have the shape %v that its groups need", h.Dims())
	}
	return hist.FromBytes(h.Description, counts), nil
}
