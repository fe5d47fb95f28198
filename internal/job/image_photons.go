package job

import (
	"context"
	"slices"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
)

// checkForPhotons refuses the options that only clusters need.
func (i *Image) checkForPhotons() error {
	for _, o := range []struct {
		name  string
		given bool
	}{
		{"tables", i.Tables != ""}, {"write-tables", i.WriteTables != ""}, {"gain", i.Gain != ""}, {"etas", i.Etas != ""},
		{"method", i.Method != ""}, {"transform", i.Transform != ""}, {"energy-cuts", i.EnergyCuts != nil}, {"dither", i.Dither != ""},
		{"seed", i.Seed != 0}, {"size", i.Size != 0}, {"dtype", i.Dtype != ""}, {"salvage", i.Salvage},
	} {
		if o.given {
			return Usagef("%w is for clusters, but %s holds photons, which are placed already", named(o.name), i.Clusters[0])
		}
	}
	return nil
}

// fromPhotons makes the outputs from lists of photons.
func (i *Image) fromPhotons(ctx context.Context, r *run) (*imaging, error) {
	if err := i.checkForPhotons(); err != nil {
		return nil, err
	}
	lists, err := r.openAllPhotons(i.Clusters, format.PhotonOptions{}, stated(i.Shape))
	if err != nil {
		return nil, err
	}
	flat := slices.Index(i.Clusters, i.Flat.String())
	if i.Flat != nil && (flat < 0 || r.in.FlatPhotons != nil) {
		if r.in.Flat != nil {
			return nil, Usagef("%w must be photons too, not clusters", named("flat"))
		}
		if len(i.Flat) > 1 {
			return nil, Usagef("%w takes one list of photons; sluice merge joins several", named("flat"))
		}
		list, err := r.openPhotons(i.Flat.String(), r.in.FlatPhotons, format.PhotonOptions{})
		if flat = len(lists.all); err == nil {
			err = lists.add(list)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := r.settleSensor(ctx, lists); err != nil {
		return nil, err
	}
	m, err := r.openImaging(i.Placing, i.Output, compute.Options{Threads: i.Threads}, lists.sensor)
	if err != nil {
		return nil, err
	}
	if err := m.createForLists(lists.joined(len(i.Clusters)), photonFrameLists(lists.all[:len(i.Clusters)])); err != nil {
		return nil, err
	}
	if err := m.keepLacks(storedPhotonLists(lists.all[:len(i.Clusters)])); err != nil {
		return nil, err
	}
	if m.report.Dither = ""; m.corrects() {
		if err := m.imagePhotonFlat(ctx, lists.all[flat]); err != nil {
			return nil, err
		}
	}
	return m, m.count(ctx, lists.all[:len(i.Clusters)])
}

func (m *imaging) imagePhotonFlat(ctx context.Context, flat photonList) (err error) {
	o := m.options
	o.Compute.Progress = m.env.Progress("flat field", flat.Len())
	if m.flat, err = eta.NewPhotonFlat(ctx, flat, o); err != nil {
		return err
	}
	m.report.FlatTotals = new(m.flat.Totals())
	return m.checkCovered(m.Flat.String())
}

func (m *imaging) count(ctx context.Context, samples []photonList) error {
	most := 0
	for _, list := range samples {
		most += int(list.info.Photons)
	}
	if err := m.begin(most); err != nil {
		return err
	}
	for _, list := range samples {
		m.advance = m.env.Progress("photons", list.Len())
		if err := m.imager.AddPhotons(ctx, list); err != nil {
			return err
		}
	}
	return m.commit(ctx)
}
