package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/npy"
)

// Image places photons within their pixels, and makes images of them.
type Image struct {
	Clusters []string `json:"data" arg:"" sep:"none" help:"The sample's clusters, or its list of photons; several files make one image."`
	Output   string   `json:"output" short:"o" placeholder:"IMAGE" help:"The image to write: .npy, .tif, .h5 or .png."`
	Etas     string   `json:"etas" placeholder:"OUT.npy" help:"Write each cluster's η as aare computes it, without gain or dither. This needs no flat field."`
	Force    bool     `json:"force" help:"Replace outputs that exist."`
	Threads  int      `json:"threads" placeholder:"N" help:"Compute threads (default: all cores)."`

	Placing      `group:"Placing photons"`
	OnlyClusters `group:"Reading clusters"`
	Shape        Shape `json:"shape" placeholder:"ROWSxCOLS" group:"Reading clusters" help:"The sensor's shape, where no file states it (default: as far as the clusters or photons reach)."`
}

// Check implements Job.
func (i *Image) Check() error {
	return cmp.Or(Usage(compute.Options{Threads: i.Threads}.Check()), i.checkPlacing(),
		DistinctOutputs(slices.Concat(i.outputs(i.Output), WithSidecars(i.Etas))...))
}

// Run implements Job. Its report is an *ImageReport.
func (i *Image) Run(ctx context.Context, env Env, in Inputs, out Outputs) (Report, error) {
	r, start := begin(env, in, out, i.Force).together(), time.Now()
	defer r.close()
	wanted := i.wanted(i.Output) || out.Values != nil
	if !wanted && i.Etas == "" {
		return nil, Usagef("give %w with the image to write, or %w, %w, %w or %w", named("output"), named("photons"), named("photon-counts"), named("write-tables"), named("etas"))
	}
	if err := i.checkGroupsHaveImage(i.Output != "" || out.Values != nil, "output"); err != nil {
		return nil, err
	}
	var m *imaging
	var err error
	if r.holdsPhotons(i.Clusters) {
		m, err = i.fromPhotons(ctx, r)
	} else {
		m, err = i.fromClusters(ctx, r, wanted)
	}
	if err == nil {
		err = r.commit()
	}
	if err != nil {
		return nil, err
	}
	return &ImageReport{m.tables, i.Output, i.Etas, m.report, m.groups, time.Since(start).Seconds()}, nil
}

// fromClusters is told whether photons are placed at all.
func (i *Image) fromClusters(ctx context.Context, r *run, wanted bool) (*imaging, error) {
	sensor := stated(i.Shape)
	samples, flat, err := i.open(r, sensor)
	if err != nil {
		return nil, err
	}
	m, err := r.openImaging(i.Placing, i.Output, compute.Options{Threads: i.Threads}, sensor)
	if err != nil {
		return nil, err
	}
	if err := m.chooseGain(); err != nil {
		return nil, err
	}
	etas, err := r.createEtas(i.Etas)
	if err != nil {
		return nil, err
	}
	if wanted {
		if err := m.place(ctx, samples, flat, sensor.shape); err != nil {
			return nil, err
		}
	}
	if etas != nil {
		if err := etas.writeEtas(ctx, samples, etaMethod(cmp.Or(i.Method, m.report.Tables.Method, eta.DefaultMethod(samples[0].Layout())))); err != nil {
			return nil, err
		}
		m.report.Clusters = etas.Main.Rows
	}
	return m, nil
}

func etaMethod(m eta.Method) eta.Method {
	if m == eta.Resolve {
		return eta.Matched
	}
	return m
}

// open returns the sample's clusters, and the flat field's if there is one.
func (i *Image) open(r *run, s *sensor) (samples []cluster.Source, flat cluster.Source, err error) {
	reading, err := i.clusterOptions(i.Dtype)
	if err != nil {
		return nil, nil, err
	}
	if samples, err = r.openAllClusters(i.Clusters, reading, s); err != nil || i.Flat == nil {
		return samples, nil, err
	}
	if r.in.FlatPhotons != nil {
		return nil, nil, Usagef("%w must be clusters too, not photons", named("flat"))
	}
	if k := slices.Index(i.Clusters, i.Flat.String()); k >= 0 && r.in.Flat == nil {
		return samples, samples[k], nil
	}
	flat, shape, err := r.openFlatClusters(i.Flat, reading)
	if err != nil {
		return nil, nil, err
	}
	return samples, flat, s.agree(errors.New(i.Flat.String()), shape)
}

// place takes the shape of the sensor, which is zero if nothing states it.
func (m *imaging) place(ctx context.Context, samples []cluster.Source, flat cluster.Source, shape frame.Shape) (err error) {
	if shape == (frame.Shape{}) {
		if shape, err = reach(ctx, append(slices.Clip(samples), flat)); err != nil {
			return err
		}
		m.warnf("no file states the sensor's shape, so it is taken as %v, as far as the clusters reach; %w sets it", shape, named("shape"))
	}
	run := placedRun{name: samples[0].Name(), sensor: shape}
	run.Unit = m.unitOf(samples[0].Layout())
	if file, ok := samples[0].(*format.ClusterReader); ok {
		run.pulseStep = pulseStepIn(file.Info().Description)
	}
	for _, src := range samples {
		if run.frames += src.Len(); m.unitOf(src.Layout()) != run.Unit {
			run.Unit = ""
		}
	}
	if err := m.createForLists(run, clusterFrameLists(samples)); err != nil {
		return err
	}
	if err := m.keepLacks(storedClusterLists(samples)); err != nil {
		return err
	}
	if err := m.beginForClusters(ctx, samples, flat); err != nil {
		return err
	}
	for i := 0; m.imager != nil && i < len(samples); i++ {
		m.advance = m.env.Progress("photons", samples[i].Len())
		if err := m.imager.Add(ctx, samples[i]); err != nil {
			return err
		}
	}
	if m.ofClusters, err = pileUpOf(ctx, samples, shape); err != nil {
		return err
	}
	return m.commit(ctx)
}

// createForLists is create for a sample that is lists of clusters or photons.
func (m *imaging) createForLists(run placedRun, lists []frameList) (err error) {
	m.foundIn = foundInAll(lists)
	if m.sorter, err = m.listSorter(m.Grouping, lists, FrameRange{}); err != nil {
		return err
	}
	return m.create(run)
}

// reach returns the smallest sensor that holds the clusters of all sources that are not nil.
func reach(ctx context.Context, sources []cluster.Source) (frame.Shape, error) {
	shape := frame.Shape{Rows: 1, Cols: 1}
	for _, src := range sources {
		if src == nil {
			continue
		}
		extent, err := cluster.Extent(ctx, src)
		if err != nil {
			return shape, err
		}
		shape = frame.Shape{Rows: max(shape.Rows, extent.Rows), Cols: max(shape.Cols, extent.Cols)}
	}
	return shape, nil
}

// ImageReport says what was placed.
type ImageReport struct {
	Learnt *eta.Tables `json:"-"` // nil for lists of photons
	Output string      `json:"output,omitempty"`
	Etas   string      `json:"etas_file,omitempty"`
	imagingReport
	format.ImageGroups
	Seconds float64 `json:"seconds"`
}

// WriteText implements Report.
func (r *ImageReport) WriteText(w io.Writer) {
	if r.Frames > 0 && !r.hasPhotons() {
		writeClusterPileUp(w, r.PileUp)
	}
	r.writePlacement(w)
	writeImageGroups(w, r.ImageGroups)
	WriteWritten(w, append(r.written(), r.Etas)...)
}

// Save writes images that a front end took as Outputs.Values, as the job would have.
func (r *ImageReport) Save(path string, force bool, values npy.Array) error {
	shape, count := r.imageShape(), len(r.Windows)
	if r.IsGrouped() {
		count *= len(r.Groups)
	}
	size, axes := shape.Pixels()*values.Type.Size(), len(values.Shape)
	if size == 0 || len(values.Data) != count*size || axes < 2 || values.Shape[axes-1] != shape.Cols || values.Shape[axes-2] != shape.Rows {
		return fmt.Errorf("cannot write %s: the values are not %s of %v", path, words.Count(count, "image"), shape)
	}
	file, err := r.createImage(path, values.Type, r.IsGrouped(), format.CreateOptions{Force: force})
	if err != nil {
		return err
	}
	defer file.Close()
	if r.IsGrouped() {
		if err := file.SetGroups(r.ImageGroups); err != nil {
			return err
		}
	}
	for image := range slices.Chunk(values.Data, size) {
		if err := file.Write(image); err != nil {
			return err
		}
	}
	return file.Commit(r.imagingSettings, r.imagingOutcome)
}
