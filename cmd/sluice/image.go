package main

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/format/output"
	steps "github.com/sluice-xray/sluice/internal/job/imaging"
)

type imageCommand struct {
	Clusters []string `arg:"" sep:"none" help:"The sample's clusters; several files make one image."`
	Output   string   `short:"o" placeholder:"IMAGE" help:"The image to write: .npy, .tif, .h5 or .png."`
	Etas     string   `placeholder:"OUT.npy" help:"Write each cluster's η as aare computes it, without gain or dither. This needs no flat field."`
	Force    bool     `help:"Replace outputs that exist."`
	Threads  int      `placeholder:"N" help:"Compute threads (default: all cores)."`

	Imaging imagingFlags      `embed:"" group:"Placing photons"`
	Input   clusterInputFlags `embed:"" group:"Reading clusters"`
	Dtype   frame.Type        `placeholder:"TYPE" group:"Reading clusters" help:"The type of the values in a .clust file that has no JSON beside it."`
	Shape   shapeValue        `placeholder:"ROWSxCOLS" group:"Reading clusters" help:"The sensor's shape, where no file states it (default: as far as the clusters reach)."`
}

func (i *imageCommand) options() (eta.Options, error) {
	if !i.Imaging.wanted(i.Output) && i.Etas == "" {
		return eta.Options{}, usagef("give %w with the image to write, or %w, %w or %w",
			option.Named("output"), option.Named("photons"), option.Named("write-tables"), option.Named("etas"))
	}
	o, err := i.Imaging.options(i.Output, compute.Options{Threads: i.Threads})
	return o, cmp.Or(err, distinctOutputs(slices.Concat(i.Imaging.outputs(i.Output), withSidecars(i.Etas))...))
}

func (i *imageCommand) Run(ctx context.Context, c *console) error {
	start := time.Now()
	o, err := i.options()
	if err != nil {
		return err
	}
	r := imageReport{Output: i.Output, Etas: i.Etas}
	paths := i.Clusters
	if i.Imaging.Flat != "" {
		paths = append(slices.Clone(paths), i.Imaging.Flat)
	}
	policy := output.Policy{Force: i.Force, Inputs: []string{i.Imaging.Gain, output.Sidecar(i.Imaging.Gain), i.Imaging.Tables}}
	shapes := []statedShape{{"--shape", frame.Shape(i.Shape)}}
	var sources []cluster.Source
	for _, path := range paths {
		file, err := i.open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		info := file.Info()
		sources, shapes = append(sources, file), append(shapes, statedShape{path, info.Shape})
		policy.Inputs, r.Warnings = append(policy.Inputs, info.Files...), append(r.Warnings, info.Warnings...)
	}
	if err := checkDistinctInputs(i.Clusters, i.Clusters); err != nil {
		return err
	}
	m, err := i.Imaging.open(o)
	if err != nil {
		return err
	}
	defer m.discard()
	if err := m.agreeOnShape(shapes...); err != nil {
		return err
	}
	var etas *recordFile
	defer func() { etas.discard() }()
	if i.Etas != "" {
		if etas, err = createRecords(i.Etas, "etas", etaFields, policy); err != nil {
			return err
		}
	}

	if i.Imaging.wanted(i.Output) {
		if err := i.place(ctx, c, m, sources, policy); err != nil {
			return err
		}
	}
	if etas != nil {
		if err := writeEtas(ctx, etas, sources[:len(i.Clusters)], cmp.Or(o.Method, m.report.Tables.Method)); err != nil {
			return err
		}
		m.report.Clusters = etas.rows
	}
	r.imagingReport, r.Seconds, r.Warnings = m.report, time.Since(start).Seconds(), slices.Compact(append(r.Warnings, m.report.warnings...))
	c.warn(r.Warnings...)
	return c.print(r)
}

func (i *imageCommand) open(path string) (*format.ClusterReader, error) {
	o, err := i.Input.clusterOptions(i.Dtype, selectionFlags{})
	if err != nil {
		return nil, err
	}
	file, err := format.OpenClusters(path, o)
	if err == nil {
		return file, nil
	}
	return nil, notClusters(path, err, "sluice find makes clusters from them, or with --image an image")
}

// place takes the sample's sources and then the flat field's, if there is one.
func (i *imageCommand) place(ctx context.Context, c *console, m *imaging, sources []cluster.Source, policy output.Policy) (err error) {
	guessed := m.options.Shape == (frame.Shape{})
	if guessed {
		if m.options.Shape, err = steps.Reach(ctx, sources); err != nil {
			return err
		}
	}
	if err := m.create(i.Output, policy); err != nil {
		return err
	}
	if guessed {
		m.report.warnf("no file states the sensor's shape, so it is taken as %v, as far as the clusters reach; %w sets it",
			m.options.Shape, option.Named("shape"))
	}
	var flat cluster.Source
	if i.Imaging.Flat != "" {
		flat = sources[len(i.Clusters)]
	}
	samples := sources[:len(i.Clusters)]
	smallest := slices.MinFunc(samples, func(a, b cluster.Source) int { return a.Layout().Size - b.Layout().Size })
	if err := m.learn(ctx, c, flat, smallest.Layout()); err != nil {
		return err
	}
	for k := 0; m.imager != nil && k < len(samples); k++ {
		m.options.Compute.Progress = c.progress("photons", samples[k].Len())
		if err := m.imager.Add(ctx, samples[k]); err != nil {
			return err
		}
	}
	return m.commit(ctx)
}

func writeEtas(ctx context.Context, file *recordFile, sources []cluster.Source, method eta.Method) error {
	method = cmp.Or(method, eta.DefaultMethod(sources[0].Layout()))
	for _, src := range sources {
		if err := file.writeEtas(ctx, src, method); err != nil {
			return err
		}
	}
	return file.commit(map[string]eta.Method{"method": method}, nil)
}

type imageReport struct {
	Output string `json:"output,omitempty"`
	Etas   string `json:"etas_file,omitempty"`
	imagingReport
	Seconds  float64 `json:"seconds"`
	Warnings []error `json:"-"`
}

func (r imageReport) WriteText(w io.Writer) {
	if r.Tables.Method != "" {
		r.writePlacement(w)
	}
	writeWritten(w, append(r.written(), r.Etas)...)
}
