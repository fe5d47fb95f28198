package convert

import (
	"context"

	"github.com/sluice-xray/sluice/photon"
)

// PhotonTotals counts what Photons copied.
type PhotonTotals struct {
	Frames     int   `json:"frames"`
	Photons    int64 `json:"photons"`
	Overlapped int64 `json:"overlapped"` // the photons that shared their patch of charge
}

// Write counts a batch.
func (t *PhotonTotals) Write(b *photon.Batch) error {
	t.Frames, t.Photons = t.Frames+b.Len(), t.Photons+int64(len(b.Photons()))
	for _, p := range b.Photons() {
		if p.Shared > 1 {
			t.Overlapped++
		}
	}
	return nil
}

// Photons writes all frames of src to sink.
func Photons(ctx context.Context, src photon.Source, sink photon.Sink, progress func(done int)) (t PhotonTotals, err error) {
	err = photon.Copy(ctx, src, photon.SinkFunc(func(b *photon.Batch) error {
		_ = t.Write(b)
		return sink.Write(b)
	}), progress)
	return t, err
}
