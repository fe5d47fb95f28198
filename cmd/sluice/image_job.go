package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/output"
	steps "github.com/sluice-xray/sluice/internal/job/imaging"
)

// imaging is the work that image and find share: open, create, learn, then
// clusters into its imager, then commit. Defer discard.
type imaging struct {
	flags   imagingFlags
	options eta.Options
	tables  *eta.Tables
	imager  *eta.Imager // nil if only tables are wanted
	flat    []eta.Image // nil if the image is not corrected
	report  imagingReport

	image      *format.ImageWriter
	photons    *recordFile
	tablesFile *output.File
}

// open reads the saved tables and the gain map, whose shape it takes.
func (f imagingFlags) open(o eta.Options) (*imaging, error) {
	m := &imaging{flags: f, options: o}
	if f.Gain != "" {
		gain, err := format.ReadGain(f.Gain)
		if err != nil {
			return nil, err
		}
		m.options.Shape, m.options.Gain = gain.Shape, gain.Planes[0]
	}
	if f.Tables == "" {
		return m, nil
	}
	var err error
	m.tables, err = steps.ReadTables(f.Tables, m.options)
	return m, err
}

// statedShape is what a file says of the sensor, if anything.
type statedShape struct {
	by    string
	shape frame.Shape
}

// agreeOnShape leaves the shape zero if nothing states it.
func (m *imaging) agreeOnShape(all ...statedShape) error {
	var first statedShape
	for _, s := range append(all, statedShape{m.flags.Gain, m.options.Shape}) {
		if first.shape == (frame.Shape{}) {
			first = s
		} else if s.shape != (frame.Shape{}) && s.shape != first.shape {
			return fmt.Errorf("%s has a sensor of %v, but %s has one of %v (rows x columns)", first.by, first.shape, s.by, s.shape)
		}
	}
	m.options.Shape = first.shape
	return nil
}

func (m *imaging) corrects() bool { return m.image != nil && m.flags.Flat != "" && !m.flags.Counts }

// create checks the memory and starts the outputs.
func (m *imaging) create(image string, policy output.Policy) (err error) {
	f, o := m.flags, m.options
	if err := steps.CheckMemory(o); err != nil {
		return err
	}
	m.report = newImagingReport(image, f, o)
	if image != "" {
		values := frame.Float32
		if f.Flat == "" || f.Counts {
			values = frame.Uint32
		}
		shape := eta.Image{Sensor: o.Shape, Zoom: o.Zoom}.Shape()
		if m.image, err = format.CreateImages(image, shape, values, max(1, len(o.Windows)), format.CreateOptions(policy)); err != nil {
			return err
		}
	}
	if f.Photons != "" {
		if m.photons, err = createRecords(f.Photons, "photons", photonFields, policy); err != nil {
			return err
		}
	}
	if f.WriteTables != "" {
		m.tablesFile, err = policy.Create(f.WriteTables)
	}
	return err
}

func (m *imaging) discard() {
	if m.image != nil {
		_ = m.image.Close()
	}
	m.photons.discard()
	m.tablesFile.Discard()
}

// learn takes what it needs from the flat field, which is nil without --flat,
// and readies the imager for clusters of a layout.
func (m *imaging) learn(ctx context.Context, c *console, flat cluster.Source, layout cluster.Layout) (err error) {
	o := m.options
	if m.tables == nil {
		if layout.Size == 2 {
			o.Method = cmp.Or(o.Method, eta.DefaultMethod(layout))
		}
		o.Compute.Progress = c.progress("tables", flat.Len())
		if m.tables, err = eta.Learn(ctx, flat, o); err != nil {
			return err
		}
	}
	m.report.Tables = m.tables.Description()
	m.report.warnings = append(m.report.warnings, steps.Doubts(cmp.Or(m.flags.Tables, m.flags.Flat), m.report.Tables)...)
	if m.corrects() {
		o.Compute.Progress = c.progress("flat field", flat.Len())
		if m.flat, m.report.FlatTotals, err = steps.ImageFlat(ctx, m.tables, flat, o); err != nil {
			return err
		}
	}
	if m.photons != nil {
		o.Photons = m.photons.writePhotons
	}
	o.Compute.Progress = func(done int) { m.options.Compute.Progress(done) }
	if m.image != nil || m.photons != nil {
		m.imager, err = eta.NewImager(m.tables, o)
	}
	return err
}

// commit finishes the files, and completes the report.
func (m *imaging) commit(ctx context.Context) error {
	r := &m.report
	if m.imager != nil {
		r.Totals = m.imager.Totals()
		if r.Placed == 0 {
			r.warnf("%s was placed", words.Pick(r.Clusters, "no cluster", "none of the "+grouped(r.Clusters)+" clusters"))
		}
	}
	if m.image != nil {
		if err := m.writeImages(ctx); err != nil {
			return err
		}
		if err := m.image.Commit(r.imagingSettings, r.imagingOutcome); err != nil {
			return err
		}
	}
	if m.photons != nil {
		if err := m.photons.commit(r.imagingSettings, r.imagingOutcome); err != nil {
			return err
		}
	}
	if m.tablesFile == nil {
		return nil
	}
	if err := json.NewEncoder(m.tablesFile).Encode(m.tables); err != nil {
		return err
	}
	return output.Commit(m.tablesFile)
}

func (m *imaging) writeImages(ctx context.Context) error {
	images, err := m.imager.Images()
	if err != nil {
		return err
	}
	for i, image := range images {
		window, values := &m.report.Windows[i], unsafeslice.Bytes(image.Counts)
		window.Photons = image.Photons()
		if m.flat != nil {
			corrected, correction, err := image.Corrected(m.flat[i])
			if err != nil {
				return fmt.Errorf("%s: %w", m.flags.Flat, err)
			}
			window.Correction, values = &correction, unsafeslice.Bytes(corrected)
			m.report.warnings = append(m.report.warnings, steps.Blindness(m.flags.Flat, window.at(), correction)...)
		}
		if ctx.Err() != nil {
			return fmt.Errorf("stopped writing %s: %w", m.report.Image, context.Cause(ctx))
		}
		if err := m.image.Write(values); err != nil {
			return err
		}
	}
	return nil
}
