package job

import (
	"context"
	"fmt"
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
	if lists.unit == photon.KeV && len(h.Gain) > 0 {
		return nil, fmt.Errorf("%s has its energies in keV already, so it takes no %w", lists.unitBy, named("gain"))
	}
	sums, out, err := h.newSums(r, photonFrameLists(lists.all), lists.sensor, func(s hist.ClusterSums) (hist.Axis, error) {
		return hist.PhotonEnergies(s).GuessAxis(first, h.Bins)
	})
	if err != nil {
		return nil, err
	} else if lists.unit == photon.KeV {
		sums.Histogram.Unit = hist.KeV
	}
	sums.Sensor = lists.sensor.shape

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
	report, err := h.commitSums(ctx, r, sums, out, start)
	if err != nil {
		return nil, err
	}
	report.ofPhotons = true
	return report, nil
}
