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
	"github.com/sluice-xray/sluice/internal/format/sumfile"
	"github.com/sluice-xray/sluice/internal/job/convert"
	"github.com/sluice-xray/sluice/photon"
	"github.com/sluice-xray/sluice/sum"
)

// countedLists are lists of photons, or of clusters that each count as one.
type countedLists struct {
	lists  []frameList
	sensor frame.Shape
	// read gives a list's frames at the positions [first, end).
	read func(list, first, end int, sink photon.Sink, progress func(done int)) error
}

func (s *Sum) checkForList(kind format.Kind) error {
	for _, o := range []struct {
		given bool
		name  error
	}{
		{s.Dark != nil, named("dark")}, {s.Pedestal != "", named("pedestal")}, {s.Gain != nil, named("gain")}, {s.PhotonEnergy != nil, named("photon-energy")},
		{s.Threshold != "", named("threshold")}, {s.Device == compute.GPU, option.With("device", compute.GPU)},
	} {
		if o.given {
			return onlyForFrames(s.Data[0], kind, o.name)
		}
	}
	if kind == format.Photons && s.ClusterReading != (ClusterReading{}) {
		return errNotClusters(s.Data[0])
	} else if kind == format.Clusters && s.Lone {
		return errNotPhotons(s.Data[0])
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
	return countedLists{photonFrameLists(lists.all), sensor.shape, func(list, first, end int, sink photon.Sink, progress func(int)) error {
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
	var photons photon.Batch
	return countedLists{clusterFrameLists(sources), sensor.shape, func(list, first, end int, sink photon.Sink, progress func(int)) error {
		_, err := convert.Clusters(ctx, sources[list], first, end, cluster.SinkFunc(func(b *cluster.Batch) error {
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
		}), progress)
		return err
	}}, nil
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
	counters, err := out.newCounters(in, mask)
	if err != nil {
		return nil, err
	}
	settings, start := out.settings(s.Frames.First), time.Now()
	if err := out.begin(sum.Photons, string(kind), settings, min(s.Frames.end(), info.Frames)-s.Frames.First); err != nil {
		return nil, err
	}
	if err := counters.count(in, r.env.Progress("counting", info.Frames)); err != nil {
		return nil, err
	}
	if err := r.concludeGroups(counters.sorter, frame.Losses{}); err != nil {
		return nil, err
	}
	report := out.report(counters.results())
	report.Backend, report.Timing = compute.Backend{Device: compute.CPU, Kernels: "go", Threads: 1}, timingOf(report.FramesRead, time.Since(start))
	if err := out.commit(ctx, report, settings); err != nil {
		return nil, err
	}
	return report, r.commit()
}

// windowCounters is a counter for each window of energies.
type windowCounters struct {
	out      *sumOutputs
	all      []*sum.Counter
	sorter   *group.Sorter // the first one's
	frames   int
	released int // the frames whose rows are no longer held
	photons  int64
}

func (out *sumOutputs) newCounters(in countedLists, mask frame.Mask) (*windowCounters, error) {
	c, windows, r := &windowCounters{out: out}, max(1, len(out.Windows)), out.run
	defer func(env Env) { r.env = env }(r.env)
	for i := range windows {
		o := sum.CounterOptions{Wanted: out.wanted(mask)}
		if out.Windows != nil {
			o.Least, o.Most = &out.Windows[i].lo, &out.Windows[i].hi
		}
		if o.Copies += windows - 1; o.EachFrame != nil && windows > 1 {
			o.EachFrame = c.filling(i, windows)
		}
		var err error
		if o.Groups, err = r.listSorter(out.Grouping, in.lists, out.Frames); err != nil {
			return nil, err
		}
		r.env = unwarned{r.env} // the other windows have the same groups
		counter, err := sum.NewCounter(in.sensor, o)
		if err != nil {
			return nil, err
		}
		c.all, c.sorter = append(c.all, counter), cmp.Or(c.sorter, o.Groups)
	}
	return c, nil
}

// unwarned is an Env that passes no warnings on.
type unwarned struct{ Env }

func (unwarned) Warn(...error) {}

// filling returns the EachFrame of one of several windows, which take a batch one after another.
func (c *windowCounters) filling(window, windows int) func(*sum.Point) error {
	held, next := &c.out.held, 0
	return func(p *sum.Point) error {
		each := len(p.Regions) * windows
		if window == 0 {
			c.out.hold(p)
			held.Cells = slices.Grow(held.Cells, each)[:len(held.Cells)+each]
		}
		cells := held.Cells[(next-c.released)*each:]
		for region, v := range p.Regions {
			cells[region*windows+window] = sumfile.CellOf(v, false)
		}
		next++
		return nil
	}
}

// Write implements photon.Sink.
func (c *windowCounters) Write(b *photon.Batch) error {
	c.frames, c.photons = c.frames+b.Len(), c.photons+int64(len(b.Photons()))
	for _, counter := range c.all {
		if err := counter.Write(b); err != nil {
			return err
		}
	}
	err := c.out.release(false)
	c.released = c.frames - len(c.out.held.Points)
	return err
}

func (c *windowCounters) count(in countedLists, advance func(done int)) error {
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
			return about(list.name, c.Write(b))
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

func (c *windowCounters) results() (results []*sum.Result, outcome SumOutcome) {
	outcome.FramesRead = c.frames
	for i, counter := range c.all {
		t := windowTotals{Window: at(c.out.facts.Windows, i)}
		t.Outside, t.OnMasked = counter.LeftOut()
		t.Inside = c.photons - t.Outside - t.OnMasked
		results, outcome.Counted = append(results, counter.Result()), append(outcome.Counted, t)
	}
	return results, outcome
}
