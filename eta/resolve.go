package eta

import (
	"context"
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/engine/headers"
	"github.com/sluice-xray/sluice/internal/kernel/resolve"
	"github.com/sluice-xray/sluice/internal/pileup"
	"github.com/sluice-xray/sluice/photon"
)

// resolver is an Imager's part for Resolve.
type resolver struct {
	canvas   resolve.Canvas
	light    photon.Light
	rule     *resolve.Rule
	windows  windowResolvers // for that rule, once there are clusters
	clusters Totals          // but for those in the windows
	size     int             // of the largest windows
	patches  resolve.Patches
}

func (m *Imager) startResolver() {
	counts := <-m.canvases
	m.canvases <- counts
	o := m.options
	m.resolver = &resolver{canvas: resolve.Canvas{Selection: resolve.Selection{Windows: o.roundedWindows(), Lone: o.Lone}, Shape: o.Shape, Zoom: o.Zoom, Counts: counts}}
	m.expect(*m.tables.stored.Light, m.tables.rule(*m.tables.stored.Light, o))
}

func (m *Imager) expect(light photon.Light, rule *resolve.Rule) {
	r := m.resolver
	r.light, r.rule, r.clusters, r.windows = light, rule, r.ofClusters(), windowResolvers{}
}

func (r *resolver) ofClusters() Totals {
	t := r.clusters
	for _, w := range r.windows.all {
		t.Clusters, t.NotFinite = t.Clusters+w.totals.Clusters, t.NotFinite+w.totals.NotFinite
	}
	return t
}

// Adapt has Resolve expect the spectrum and the flux of a run, in place of those that taught the tables.
// Add does the same for its source. The other methods have no need of it.
func (m *Imager) Adapt(ctx context.Context, f *Frames) error {
	if m.resolver == nil {
		return nil
	}
	light, err := f.light(ctx, m.options)
	if err != nil {
		return err
	}
	return m.adapt(ctx, light, func() (exposure, error) { return f.exposure(ctx, Resolve, enoughForRanks, true) })
}

func (m *Imager) adaptTo(ctx context.Context, src cluster.Source) error {
	light, err := exposureOf(src, enoughForLight, m.options).light(ctx, m.options)
	if err != nil {
		return err
	}
	return m.adapt(ctx, light, func() (exposure, error) { return exposureOf(src, enoughForRanks, m.options), nil })
}

func (m *Imager) adapt(ctx context.Context, own photon.Light, more func() (exposure, error)) error {
	light := m.tables.lightFor(own)
	rule, err := m.tables.ruleFor(ctx, light, more, m.options)
	if err == nil {
		m.expect(light, rule)
	}
	return err
}

// Light returns what Resolve expects, or nil for another method.
func (m *Imager) Light() *photon.Light {
	if m.resolver == nil {
		return nil
	}
	return new(m.resolver.light)
}

// Find is cluster.Find that also places the photons. The sink of the clusters may be nil.
// Resolve then works on the finder's own device. On a GPU, only what has a sink or groups leaves the card before the end.
func (m *Imager) Find(ctx context.Context, f *Frames, clusters cluster.Sink) (*cluster.Summary, error) {
	if m.resolver == nil {
		src, notes := f.Source, (*headers.Notes)(nil)
		if m.groups != nil {
			src, notes = headers.Note(src)
		}
		return cluster.Find(ctx, src, f.Pedestal, cluster.SinkFunc(func(b *cluster.Batch) error {
			if notes != nil {
				m.groups.metas = notes.Take(b.Len())
			}
			if clusters != nil {
				if err := clusters.Write(b); err != nil {
					return err
				}
			}
			return m.Write(b)
		}), f.Options)
	}
	if shape := f.Source.Info().Shape; shape != m.options.Shape {
		return nil, fmt.Errorf("%s has frames of %v, but the sensor is %v", f.Source.Info().Name, shape, m.options.Shape)
	}
	run := &resolve.Run{Rule: m.resolver.rule, Canvas: &m.resolver.canvas, Sink: m.recordSink(), Clusters: clusters != nil}
	var sink cluster.Sink = tap{run, clusters}
	if m.groups != nil {
		sink = groupingTap{tap{run, clusters}, m}
	}
	summary, err := cluster.Find(ctx, f.Source, f.Pedestal, sink, f.Options)
	if err == nil {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		m.resolver.clusters.Clusters += summary.Clusters
	}
	return summary, err
}

func (m *Imager) resolveWindows(ctx context.Context, src cluster.Source, progress func(int)) error {
	r := m.resolver
	if r.size = max(r.size, src.Layout().Size); r.windows.all == nil {
		r.windows = newWindowResolvers(r.rule, m.options)
	}
	return r.windows.run(ctx, src, progress, &r.canvas, m.recordSink())
}

// recordSink returns what hands on the chosen photons, or nil if nothing takes them.
func (m *Imager) recordSink() func(numbers []uint64, frames [][]resolve.Record) error {
	if !m.handsOn() {
		return nil
	}
	r, batch := m.resolver, &m.pieces[0].photons
	return func(numbers []uint64, frames [][]resolve.Record) error {
		if m.groups != nil {
			if err := m.groups.addRecords(numbers, frames); err != nil || !m.options.lists() {
				return err
			}
		}
		for i, records := range frames {
			batch.Add(numbers[i], 0)
			for k, size := range r.patches.Sizes(records) {
				one := &records[k]
				p := Photon{X: float64(resolve.Fine(one.X)) / pixel, Y: float64(resolve.Fine(one.Y)) / pixel, Energy: float64(one.Energy), Shared: min(size, photon.MaxShared)}
				for range int(one.Copies) * oneIf(r.canvas.Holding(one) != 0) {
					batch.Append(p)
				}
			}
		}
		return m.list(batch)
	}
}

// totals adds the resolver's own to those of the photons that came placed already.
func (r *resolver) totals(of resolve.Totals, t Totals) Totals {
	clusters := r.ofClusters()
	t.Frames, t.Clusters, t.NotFinite = t.Frames+of.Frames, clusters.Clusters, t.NotFinite+clusters.NotFinite
	t.Photons, t.Overlapped, t.Placed = t.Photons+of.Photons+of.OffSensor, t.Overlapped+of.Overlapped, t.Placed+of.Photons-of.OutsideEnergy-of.NotLone
	t.OutsideEnergy, t.NotLone, t.OffSensor = t.OutsideEnergy+of.OutsideEnergy, t.NotLone+of.NotLone, t.OffSensor+of.OffSensor
	t.NoGain, t.Saturated, t.CrowdedFrames = of.NoGain, of.Saturated, of.CrowdedFrames
	t.OffLine, t.Unresolved = of.OffLine, max(of.Heaped, of.Unsettled)
	t.BeyondWindows = int64(float64(of.Photons) * pileup.BeyondWindows(float64(of.Overlapped)/float64(max(of.Photons, 1)), r.size))
	if !pileup.HasLines(r.light) {
		t.OffLine, t.Unresolved = 0, max(t.Unresolved, int64(math.Round(of.MissingNeighbours())))
	}
	return t
}

// placeAlone is Place for Resolve. It takes the cluster for one photon of the usual energy, since it knows no gains.
func (t *Tables) placeAlone(c cluster.Cluster, sum float64) (x, y float64) {
	t.alone.Do(func() { t.alone.Rule = t.rule(*t.stored.Light, Options{}) })
	var values [3][4]float32
	size, scale := c.Layout().Size, t.stored.MedianEnergy/sum
	for i := 0; size >= 3 && sum > 0 && i < 9; i++ {
		values[i/3][i%3] = float32(c.Value((size/2-1+i/3)*size+size/2-1+i%3) * scale)
	}
	r := t.alone.PlaceAlone(values)
	return float64(c.X()) + float64(resolve.Fine(r.X))/pixel, float64(c.Y()) + float64(resolve.Fine(r.Y))/pixel
}
