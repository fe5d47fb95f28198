package job

import (
	"context"
	"time"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/photon"
)

func (h *Hist) countPhotons(ctx context.Context, r *run) (Report, error) {
	defer r.close()
	if h.ClusterReading != (ClusterReading{}) {
		return nil, errNotClusters(h.Data[0])
	}
	if err := h.checkForList(format.Photons); err != nil {
		return nil, err
	}
	lists, err := r.openAllPhotons(h.Data, format.PhotonOptions{Lone: h.Lone}, stated(h.Shape))
	if err != nil {
		return nil, err
	}
	frames, first := lists.joined(len(h.Data)).frames, lists.all[0]
	if err := h.checkFrames(r, frames); err != nil {
		return nil, err
	}
	sums, err := h.newSums(r, first.Name(), lists.sensor.shape, func() (hist.Axis, error) { return hist.GuessPhotonAxis(first, h.Bins) })
	if err != nil {
		return nil, err
	}
	out, err := h.create(r, sums.Histogram.Shape)
	if err != nil {
		return nil, err
	}

	start, advance, before := time.Now(), r.env.Progress("counting", frames), 0
	for _, list := range lists.all {
		from := max(h.Frames.First-before, 0)
		chosen := photon.OnSensor(photon.Slice(list, from, max(h.Frames.end()-before, 0)), lists.sensor.shape)
		sink := photon.SinkFunc(func(b *photon.Batch) error { return about(list.Name(), hist.PhotonEnergies(sums).Write(b)) })
		if err := photon.Copy(ctx, chosen, sink, func(done int) { advance(before + from + done) }); err != nil {
			return nil, err
		}
		before += list.Len()
	}
	report, err := h.commitSums(ctx, r, sums.Histogram, out, start)
	if err != nil {
		return nil, err
	}
	report.ofPhotons = true
	return report, nil
}
