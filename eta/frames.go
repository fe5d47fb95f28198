package eta

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/kernel/resolve"
	"github.com/sluice-xray/sluice/internal/pileup"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/photon"
)

// Frames is a run whose clusters are still to be found. Resolve sees all of its
// pixels, where a file of clusters has only their windows.
type Frames struct {
	Source   frame.Source
	Pedestal *pedestal.Pedestal
	Options  cluster.Options
	// Peek returns the frames at positions [first, end), or those that there are, and leaves them in the Source. A
	// stream needs it. With it, Learn settles for about the first thousand frames, so that a stream need not wait long.
	Peek func(ctx context.Context, first, end int) (frame.Source, error)

	// The first frames are searched ahead in steps, each as long as all before it.
	steps    []step
	found    cluster.Batch
	pedestal *pedestal.Pedestal // after those
	ended    bool
}

// step is the state of the search ahead after so many frames.
type step struct {
	frames, clusters int
	lit              int // clusters that are more than the noise gives
	hot              []cluster.Pixel
}

// The search ahead ends at these numbers of frames: at the first only if it hurries, and has found some light.
const patientFrames, mostFramesAhead = 1 << 10, 1 << 16

func (f *Frames) peek(ctx context.Context, first, end int) (frame.Source, error) {
	if f.Peek != nil {
		return f.Peek(ctx, first, end)
	}
	if first >= f.Source.Info().Frames {
		first, end = 0, 0
	}
	return frame.Slice(f.Source, first, end)
}

// ahead returns the options for the first frames, which are too few to repay starting a GPU.
func (f *Frames) ahead(method Method) cluster.Options {
	o := f.Options
	o.Compute = compute.Options{Device: compute.CPU, Threads: o.Compute.Threads, Plain: o.Compute.Plain}
	if method == Resolve {
		o.Size, o.Type = 3, frame.Float32
	}
	return o
}

// search returns the first step that has so many clusters, or else the one at which to give up.
func (f *Frames) search(ctx context.Context, method Method, clusters int, hurries bool) (s step, err error) {
	const someLight = 2000
	for i := 0; s.clusters < clusters && s.frames < mostFramesAhead && (!hurries || s.frames < patientFrames || s.lit < someLight); i++ {
		if i == len(f.steps) && !f.ended {
			err = f.advance(ctx, method, s)
		}
		if i == len(f.steps) || err != nil {
			break
		}
		s = f.steps[i]
	}
	return s, err
}

func (f *Frames) advance(ctx context.Context, method Method, from step) error {
	const firstPixels, mostFirstFrames = 4 << 20, 64
	frames := from.frames
	for frames == 0 || from.frames == 0 && frames < mostFirstFrames && 2*frames*f.Pedestal.Shape.Pixels() <= firstPixels {
		frames = max(2*frames, 1)
	}
	more, err := f.peek(ctx, from.frames, from.frames+frames)
	if err != nil {
		return err
	}
	summary, err := cluster.Find(ctx, more, cmp.Or(f.pedestal, f.Pedestal), &f.found, f.ahead(method))
	if err != nil {
		return err
	}
	s := step{frames: f.found.Len(), clusters: f.found.Clusters(), lit: from.lit, hot: append(slices.Clip(from.hot), summary.Health.Hot...)}
	if noise := noiseFlux * float64(summary.Frames*f.Pedestal.Shape.Pixels()); float64(summary.Clusters) > noise {
		s.lit += int(summary.Clusters)
	}
	f.steps, f.pedestal, f.ended = append(f.steps, s), summary.Pedestal, summary.Frames < frames
	return nil
}

// noiseFlux is several times the clusters that the usual threshold lets through for each pixel and frame.
const noiseFlux = 3e-6

// exposure returns the first frames, as far as they hold so many clusters.
func (f *Frames) exposure(ctx context.Context, method Method, clusters int, hurries bool) (exposure, error) {
	s, err := f.search(ctx, method, clusters, hurries)
	if err != nil {
		return exposure{}, err
	}
	if f.found.Len() == 0 {
		f.found.Reset(f.ahead(method).Output(f.Source.Info()))
	}
	noise := f.Pedestal.Noise
	if f.Pedestal.Auto != nil && !f.Options.Threshold.IsPlain() {
		noise = f.Pedestal.Auto.Noise
	}
	return exposure{firstOf{cluster.FromMemory(&f.found), f.Source.Info().Name, s.frames}, robust.RoughMedian(noise), s.hot,
		func(ctx context.Context, rule *resolve.Rule, visit func([]resolve.Record)) error {
			first, err := f.peek(ctx, 0, s.frames)
			if err != nil {
				return err
			}
			_, err = cluster.Find(ctx, first, f.Pedestal, tap{&resolve.Run{Rule: rule, Sink: eachFrame(visit)}, nil}, f.ahead(method))
			return err
		},
		func(ctx context.Context, pixels []int) ([][]float32, error) {
			first, err := f.peek(ctx, 0, s.frames)
			if err != nil {
				return nil, err
			}
			t := &valueTap{Run: new(resolve.Run), pixels: pixels, cols: f.Pedestal.Shape.Cols}
			_, err = cluster.Find(ctx, first, f.Pedestal, t, f.ahead(method))
			return t.frames, err
		}}, nil
}

// light returns what the first frames show, or what some from all over the run show with them, if those have another line.
func (f *Frames) light(ctx context.Context, o Options) (photon.Light, error) {
	first, err := f.exposure(ctx, Resolve, enoughForLight, true)
	if err != nil {
		return photon.Light{}, err
	}
	light, err := first.light(ctx, o)
	if err != nil {
		return light, err
	}
	found, err := f.probe(ctx, first.clusters)
	if err != nil || found == nil {
		return light, err
	}
	later := exposure{clusters: cluster.FromMemory(found), noise: first.noise, hot: first.hot}
	if after, err := later.light(ctx, o); err != nil || !pileup.HasOtherLine(after, light) {
		return light, err
	}
	for i, share := first.clusters.Len()-1, found.Clusters()*(probes+1)/probes; i >= 0 && found.Clusters() < share; i-- {
		found.Append(f.found.Frame(i))
	}
	return later.light(ctx, o)
}

const probes = 8

// probe returns the clusters at some places after the first frames. A stream has none to show.
func (f *Frames) probe(ctx context.Context, first cluster.Source) (*cluster.Batch, error) {
	const clustersEach, mostEach = 4000, 256
	seen, frames := first.Len(), f.Source.Info().Frames
	if _, isStream := f.Source.(frame.Stream); isStream || frames == frame.Endless || frames < seen+probes {
		return nil, nil
	}
	each := min(clustersEach*seen/(cluster.Count(first)+1)+1, mostEach, (frames-seen)/probes)
	parts := make([]frame.Source, probes)
	for i := range parts {
		end := seen + (i+1)*(frames-seen)/probes
		var err error
		if parts[i], err = frame.Slice(f.Source, end-each, end); err != nil {
			return nil, err
		}
	}
	joined, err := frame.Concat(parts[0], parts[1:]...)
	if err != nil {
		return nil, err
	}
	found := new(cluster.Batch)
	_, err = cluster.Find(ctx, joined, f.pedestal, found, f.ahead(Resolve))
	return found, err
}

func eachFrame(visit func([]resolve.Record)) func([]uint64, [][]resolve.Record) error {
	return func(_ []uint64, frames [][]resolve.Record) error {
		for _, records := range frames {
			visit(records)
		}
		return nil
	}
}

// firstOf is the first frames of a source, under another name.
type firstOf struct {
	cluster.Source
	name   string
	frames int
}

func (f firstOf) Name() string { return f.name }
func (f firstOf) Len() int     { return f.frames }

// tap is the sink by which cluster.Find knows to hand whole frames to the resolver.
type tap struct {
	*resolve.Run
	cluster.Sink
}

// Learn is the function Learn for the first frames.
func (f *Frames) Learn(ctx context.Context, o Options) (*Tables, error) {
	if err := o.checkAll(); err != nil {
		return nil, err
	}
	method := o.MethodFor(f.Options.Output(f.Source.Info()))
	e, err := f.exposure(ctx, method, enoughForRanks, f.Peek != nil)
	if err != nil {
		return nil, err
	}
	if method == Resolve {
		return e.learn(ctx, o)
	}
	return Learn(ctx, e.clusters, o)
}

// Flat is NewFlat for the frames of a flat field. It also returns what the finder met in them.
func (f *Frames) Flat(ctx context.Context, t *Tables, o Options) (flat *Flat, met *cluster.Summary, err error) {
	fill := func(o Options) (*Imager, error) {
		imager, err := NewImager(t, o)
		if err == nil {
			err = imager.Adapt(ctx, f)
		}
		if err == nil {
			met, err = imager.Find(ctx, f, nil)
		}
		return imager, err
	}
	flat, err = newFlat(f.Source.Info().Name, o, fill, func() (spectrum, error) {
		e, err := f.exposure(ctx, t.stored.Method, enoughForLight, true)
		if err != nil {
			return nil, err
		}
		return t.spectrum(ctx, e, o)
	})
	return flat, met, err
}
