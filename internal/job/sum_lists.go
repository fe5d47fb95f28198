package job

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/absence"
	"github.com/sluice-xray/sluice/internal/job/convert"
	"github.com/sluice-xray/sluice/photon"
	"github.com/sluice-xray/sluice/sum"
)

// countedLists are lists of photons, or of clusters that are resolved into photons.
type countedLists struct {
	lists   []frameList
	stored  []storedList
	sensor  frame.Shape
	imaging *imaging // nil unless clusters are resolved
	// read gives a list's frames at the positions [first, end).
	read func(list, first, end int, sink photon.Sink, progress func(done int)) error
}

func (s *Sum) checkForList(kind format.Kind) error {
	for _, o := range []struct {
		given bool
		name  error
	}{
		{s.Dark != nil, named("dark")}, {s.Pedestal != "", named("pedestal")}, {s.Gain != nil, named("gain")}, {s.PhotonEnergy != nil, named("photon-energy")},
		{s.Samples != nil, named("samples")}, {s.KeepHot, named("keep-hot")}, {s.tunesPedestal(), named("common-mode")},
		{s.Threshold != "", named("threshold")}, {s.Device == compute.GPU, option.With("device", compute.GPU)},
	} {
		if o.given {
			return onlyForFrames(s.Data[0], kind, o.name)
		}
	}
	if kind == format.Photons && s.ClusterReading != (ClusterReading{}) {
		return errNotClusters(s.Data[0])
	}
	return s.Running.checkForList(s.Data[0], kind)
}

func (s *Sum) openPhotons(ctx context.Context, r *run, sensor *sensor) (countedLists, error) {
	lists, err := r.openAllPhotons(s.Data, format.PhotonOptions{Lone: s.Lone}, sensor)
	if err == nil {
		err = r.settleSensor(ctx, lists)
	}
	if err != nil {
		return countedLists{}, err
	}
	return countedLists{photonFrameLists(lists.all), storedPhotonLists(lists.all), sensor.shape, nil, func(list, first, end int, sink photon.Sink, progress func(int)) error {
		return photon.Copy(ctx, photon.Slice(lists.all[list], first, end), sink, progress)
	}}, nil
}

func (s *Sum) openClusters(ctx context.Context, r *run, sensor *sensor) (countedLists, error) {
	reading, err := s.clusterOptions(s.Dtype)
	if err != nil {
		return countedLists{}, err
	}
	sources, err := r.openAllClusters(s.Data, reading, sensor)
	if err != nil {
		return countedLists{}, err
	} else if sensor.shape == (frame.Shape{}) {
		return countedLists{}, fmt.Errorf("%s does not say the shape of its frames; give %w", sources[0].Name(), named("shape"))
	}
	lists := countedLists{lists: clusterFrameLists(sources), stored: storedClusterLists(sources), sensor: sensor.shape}
	if at := slices.IndexFunc(sources, func(src cluster.Source) bool { return src.Layout().Size == 2 }); at >= 0 {
		if s.Lone {
			return lists, errNotPhotons(sources[at].Name())
		}
		r.warnf("%s has clusters of 2x2, which are too small to resolve, so each counts as one photon, and photons that overlap are missed", sources[at].Name())
		lists.read = func(list, first, end int, sink photon.Sink, progress func(int)) error {
			_, err := convert.Clusters(ctx, sources[list], first, end, eachAsPhoton(sink), progress)
			return err
		}
		return lists, nil
	}
	m, err := r.openImaging(Placing{Lone: s.Lone}, "", s.compute(), sensor)
	if err != nil {
		return countedLists{}, err
	}
	m.options.Zoom = 0
	if err := m.create(placedRun{sensor: sensor.shape}); err != nil {
		return countedLists{}, err
	}
	var to photon.Sink
	m.sink = photon.SinkFunc(func(b *photon.Batch) error { return to.Write(b) })
	lists.imaging = m
	lists.read = func(list, first, end int, sink photon.Sink, progress func(int)) error {
		if m.imager == nil { // only now that the outputs have been started
			if err := m.beginForClusters(ctx, sources, nil); err != nil {
				return err
			}
		}
		to, m.advance = sink, progress
		return m.imager.Add(ctx, someClusters{sources[list], first, end})
	}
	return lists, nil
}

func eachAsPhoton(sink photon.Sink) cluster.Sink {
	var photons photon.Batch
	return cluster.SinkFunc(func(b *cluster.Batch) error {
		photons.Reset()
		for i := range b.Len() {
			f := b.Frame(i)
			into := photons.Add(f.Number, f.Len())
			for k := range into {
				c := f.At(k)
				into[k] = photon.Photon{Frame: f.Number, X: float64(c.X()), Y: float64(c.Y()), Energy: c.Sum(), Shared: 1}
			}
		}
		return sink.Write(&photons)
	})
}

// someClusters is the frames at the positions [first, end).
type someClusters struct {
	cluster.Source
	first, end int
}

func (s someClusters) Len() int               { return s.end - s.first }
func (s someClusters) Count(position int) int { return s.Source.Count(s.first + position) }

func (s someClusters) ReadFrame(position int, scratch *cluster.Batch) (cluster.Frame, error) {
	return s.Source.ReadFrame(s.first+position, scratch)
}

func (s *Sum) countLists(ctx context.Context, r *run, kind format.Kind) (Report, error) {
	defer r.together().close()
	if err := s.checkForList(kind); err != nil {
		return nil, err
	}
	mask, err := r.readMask(s.Mask)
	if err != nil {
		return nil, err
	}
	open := map[format.Kind]func(context.Context, *run, *sensor) (countedLists, error){format.Photons: s.openPhotons, format.Clusters: s.openClusters}[kind]
	in, err := open(ctx, r, stated(s.Shape))
	if err != nil {
		return nil, err
	}
	info := frame.Info{Name: in.lists[0].name, Shape: in.sensor}
	for _, list := range in.lists {
		info.Frames += list.frames
	}
	if err := cmp.Or(r.checkRange(s.Frames, info.Name, info.Frames), mask.CheckFor(info), r.behind.agreeWithPlane(s.Mask, r.in.Assembled.Mask)); err != nil {
		return nil, err
	}
	out, err := s.createOutputs(r, info)
	if err != nil {
		return nil, err
	}
	counters, err := out.newCounters(in.sensor, mask, func(g Grouping) (*group.Sorter, error) { return r.listSorter(g, in.lists, s.Frames) })
	if err != nil {
		return nil, err
	}
	settings, start := out.settings(s.Frames.First), time.Now()
	if err := out.begin(sum.Photons, "photons", settings, min(s.Frames.end(), info.Frames)-s.Frames.First); err != nil {
		return nil, err
	}
	lacked, err := lacksOf(in.stored, in.sensor)
	if err != nil {
		return nil, err
	}
	counters.Mask(lacked.Masked)
	if err := counters.count(in, &lacked.Record, r.env.Progress("counting", info.Frames)); err != nil {
		return nil, err
	}
	var resolved *imagingReport
	if m := in.imaging; m != nil && m.imager != nil {
		if err := m.conclude(); err != nil {
			return nil, err
		}
		resolved, lacked.tooBright = &m.report, lacked.tooBright+m.report.Saturated
	}
	r.warn(lacked.untold...)
	r.warnOfTooBright(info.Name, lacked.tooBright)
	if err := r.concludeGroups(counters.sorter, frame.Losses{}); err != nil {
		return nil, err
	}
	report := out.report(counters.results())
	report.Imaging = resolved
	report.Backend, report.Timing = compute.Backend{Device: compute.CPU, Kernels: "go", Threads: 1}, timingOf(report.FramesRead, time.Since(start))
	if err := out.commit(ctx, report, settings); err != nil {
		return nil, err
	}
	return report, r.commit()
}

func (c *windowCounters) count(in countedLists, lacked *absence.Record, advance func(done int)) error {
	chosen, before := c.out.Frames, 0
	for i, list := range in.lists {
		var last *uint64
		var skipped uint64
		sink := photon.SinkFunc(func(b *photon.Batch) error {
			for k := 0; list.emptyUnknown && k < b.Len(); k++ {
				if number := b.Number(k); last != nil && number > *last {
					skipped += number - *last - 1
				}
				last = new(b.Number(k))
			}
			for k, read := 0, int(c.frames.Load()); k < b.Len(); k++ {
				if lost := lacked.At(chosen.First + read + k); lost != nil {
					c.Lack(read+k, lost)
				}
			}
			return about(list.name, c.write(b, nil))
		})
		if first, end := max(chosen.First-before, 0), min(chosen.end()-before, list.frames); first < end {
			if err := in.read(i, first, end, sink, func(done int) { advance(before + first + done) }); err != nil {
				return err
			}
		}
		if before += list.frames; skipped > 0 && (c.out.Mean || c.out.regions != nil) {
			c.out.run.warnf("%s does not state its frames without photons, so the %s that it skips are taken as missing, and means for a frame may be too high",
				list.name, words.CountOf(int64(skipped), "frame number"))
		}
	}
	return nil
}
