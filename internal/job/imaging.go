package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/engine/absence"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/photon"
)

// imaging is the work that Image and Find share: open, create, learn, begin, then
// clusters into its imager, then commit.
type imaging struct {
	*run
	Placing
	path    string // of the image
	options eta.Options
	learnt
	imager  *eta.Imager // nil if only tables are wanted
	advance func(done int)
	report  imagingReport
	// ofClusters is what the sample's clusters say of its pile-up.
	ofClusters cluster.PileUp
	lost       frame.Losses       // of the sample, where that is known
	absences   absence.Record     // for the list of photons
	foundIn    []foundIn          // likewise
	sorter     *group.Sorter      // nil without groups
	groups     format.ImageGroups // once the image is written

	image      *format.ImageWriter
	photons    photonFiles
	tablesFile *output.File
	sink       photon.Sink // takes the photons in place of files
}

// learnt is what a flat field has taught.
type learnt struct {
	sensor frame.Shape
	tables *eta.Tables
	flat   *eta.Flat // nil if the image is not corrected
}

// openImaging reads the saved tables, and the gain map, whose shape must be the sensor's.
func (r *run) openImaging(p Placing, image string, c compute.Options, s *sensor) (*imaging, error) {
	m := &imaging{run: r, Placing: p, path: image, options: p.options(c), advance: func(int) {}}
	if image == "" && r.out.Values == nil {
		m.options.Zoom = 0
	}
	r.protect(WithSidecars(format.FileOf(p.Gain), p.Tables)...)
	if gain, err := load(&r.in.Gain, p.Gain, format.ReadGain); err != nil {
		return nil, err
	} else if gain != nil {
		m.options.Gain = gain.Planes[0]
		if err := s.agree(errors.New(p.Gain), gain.Shape); err != nil {
			return nil, err
		}
	}
	if p.Tables == "" {
		return m, nil
	}
	if r.in.Tables == nil {
		var err error
		if r.in.Tables, err = readTables(p.Tables); err != nil {
			return nil, err
		}
	}
	m.tables = r.in.Tables
	return m, checkTables(p.Tables, m.tables, m.options)
}

// corrects reports whether the flat field's image is needed. Of a job's tasks, the first makes it for all.
func (m *imaging) corrects() bool {
	return m.options.Zoom > 0 && m.Flat != nil && !m.Counts && (m.in.Part == nil || m.in.Part.Origin.Task.Index == 0)
}

// unitOf returns the unit of the photons that clusters give. Floats may be of raw or of calibrated frames.
func (m *imaging) unitOf(layout cluster.Layout) photon.Unit {
	switch {
	case m.options.Gain != nil:
		return photon.KeV
	case layout.Type == frame.Int16 || layout.Type == frame.Int32:
		return photon.ADU
	}
	return ""
}

// create checks the memory and starts the outputs.
func (m *imaging) create(run placedRun) (err error) {
	m.options.Shape = run.sensor
	o := m.options
	if err := checkImageMemory(o); err != nil {
		return err
	}
	m.report = m.newReport(run.Unit)
	if err := m.reserveGroups(); err != nil {
		return err
	}
	m.report.PulseStep = run.pulseStep
	if m.path != "" {
		if m.image, err = m.createImage(m.createOptions()); err != nil {
			return err
		}
		m.keep(m.image)
	}
	if m.photons, err = m.createPhotonFiles(m.Photons, m.PhotonCounts, run, o.Windows); err != nil {
		return err
	}
	m.tablesFile, err = m.run.create(m.WriteTables)
	return err
}

// bytes returns the size of the images, or of one group's.
func (m *imaging) bytes() int {
	return 4 * len(m.report.Windows) * m.options.Shape.Pixels() * m.options.Zoom * m.options.Zoom
}

func (m *imaging) createImage(o format.CreateOptions) (*format.ImageWriter, error) {
	values := frame.Uint32
	if m.corrects() && m.in.Part == nil {
		values = frame.Float32
	}
	return m.report.createImage(m.path, values, m.sorter != nil, o)
}

func imageInWords(o eta.Options) string {
	what := fmt.Sprintf("an image of %v at a zoom of %d", o.Shape, o.Zoom)
	if len(o.Windows) > 1 {
		what += fmt.Sprintf(" in %d energy windows", len(o.Windows))
	}
	return what
}

func checkImageMemory(o eta.Options) error {
	const bytesPerBin = 3 * 4 // the sample's counts, the flat field's, and the corrected image
	if err := cmp.Or(o.Check(), o.Shape.Check()); err != nil {
		return err
	}
	return hostmem.Check(imageInWords(o), max(1, len(o.Windows))*o.Shape.Pixels()*o.Zoom*o.Zoom*bytesPerBin)
}

// begin readies the imager, which takes only photons if there are no tables. It is told the most photons to come, if that is known.
func (m *imaging) begin(most int) (err error) {
	o := m.options
	if o.Sink = m.sink; o.Sink == nil {
		o.Sink = m.photons.begin(m.report.imagingSettings)
	}
	if m.out.Photons != nil {
		o.Photons = func(photons []photon.Photon) error { return m.out.Photons(photons, most) }
	}
	o.Groups, o.Compute.Progress = m.sorter, func(done int) { m.advance(done) }
	switch {
	case o.Zoom == 0 && o.Sink == nil && o.Photons == nil:
	case m.tables == nil:
		m.imager, err = eta.NewPhotonImager(o)
	default:
		m.imager, err = eta.NewImager(m.tables, o)
	}
	return err
}

// checkCovered refuses a flat field that does not cover each energy window.
func (m *imaging) checkCovered(flat string) error {
	for i, window := range m.report.Windows {
		if !m.flat.Covers(i) {
			return fmt.Errorf("%s has no photons in the energy window %s, so it cannot correct that image; %w leaves images uncorrected",
				flat, window.Energy, named("counts"))
		}
	}
	return nil
}

// commit finishes the files, and completes the report.
func (m *imaging) commit(ctx context.Context) error {
	if err := m.conclude(); err != nil {
		return err
	}
	return m.write(ctx)
}

// conclude takes the totals, and gives their warnings.
func (m *imaging) conclude() error {
	if r := &m.report; m.imager != nil {
		r.PileUp, r.Light = m.ofClusters, m.imager.Light()
		r.take(m.imager.Totals())
		m.warn(r.warnings()...)
	}
	return m.concludeGroups(m.sorter, m.lost)
}

func (m *imaging) write(ctx context.Context) error {
	r := &m.report
	if m.in.Part != nil && m.flat != nil {
		if err := m.handOnFlat(); err != nil {
			return err
		}
	}
	if m.options.Zoom > 0 {
		images, err := m.imager.Images()
		if err != nil {
			return err
		}
		if m.groups, err = m.writeImages(ctx, images, m.imager.Groups(), r, m.image, m.warnf); err != nil {
			return err
		}
	}
	m.absences.Masked = m.absences.Masked.Or(m.withoutGain())
	m.absences.Frames = int(r.Frames)
	if err := m.photons.commit(listSettings{r.imagingSettings, m.foundIn}, listOutcome{r.imagingOutcome, m.absences.IfAny()}); err != nil {
		return err
	}
	if m.tablesFile == nil {
		return nil
	}
	return commitTables(m.tablesFile, m.tables)
}

// beginForClusters learns from the flat field, or else from the largest of the samples, and readies the imager.
func (m *imaging) beginForClusters(ctx context.Context, samples []cluster.Source, flat cluster.Source) error {
	clusters := 0
	for i := 0; m.out.Photons != nil && i < len(samples); i++ {
		clusters += cluster.Count(samples[i])
	}
	smallest := slices.MinFunc(samples, func(a, b cluster.Source) int { return a.Layout().Size - b.Layout().Size })
	teacher := storedClusters{flat}
	if flat == nil {
		teacher.Source = slices.MaxFunc(samples, func(a, b cluster.Source) int { return cluster.Count(a) - cluster.Count(b) })
	}
	if err := m.learn(ctx, teacher, smallest.Layout()); err != nil {
		return err
	}
	return m.begin(clusters)
}
