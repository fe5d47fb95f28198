// Package report makes one self-contained HTML page of a run's files.
//
// Each file becomes a section of facts, figures and tables. Files are read as
// streams, so memory grows with the size of a frame but not with the run.
package report

import (
	"bytes"
	"cmp"
	"context"
	_ "embed" // for the page's template
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/peaks"
)

// maxFigures keeps a page within what a browser opens: about 100 MB.
const maxFigures = 1000

// Options are the settings of Build. The zero value is the default.
type Options struct {
	Title string // by default the first file's name
	// OpenFrames, if set, opens files of frames that need options.
	OpenFrames func(names ...string) (frame.Source, error)
	Clusters   format.ClusterOptions
	// ReadCurves, if set, reads what a file of fits was fitted to, and returns what sets up a pixel's curve.
	ReadCurves func(FitInput) (load func(pixel int, into *fit.Curve), err error)
	// Progress, if set, starts an activity of so many frames, and returns what advances it.
	Progress func(activity string, frames int) func(done int)
}

// Page is a report that is ready to be written.
type Page struct {
	Title    string
	Sections []*Section
	Missing  []Topic
	Skipped  []string // files with nothing to show, and why
}

// Section is what one file shows.
type Section struct {
	Title    string   `json:"title"`
	File     string   `json:"path"`
	Warnings Warnings `json:"warnings,omitempty"`
	// Peak is the energy at which the section's spectrum is highest.
	Peak float64 `json:"peak,omitempty"`
	// Peaks are those of that spectrum, with their widths and errors.
	Peaks   []peaks.Peak `json:"peaks,omitempty"`
	Facts   []fact       `json:"-"`
	Figures []figure     `json:"-"`
	Tables  []table      `json:"-"`
	place   place
}

// place orders the sections: results first, then what explains them.
type place int

const (
	sumsPlace place = iota
	profilePlace
	imagePlace
	photonsPlace
	histogramPlace
	fitsPlace
	correctionsPlace
	pedestalPlace
	framesPlace
	badPixelsPlace
	timelinePlace
)

type fact struct{ Label, Value string }

type figure struct {
	Name, Caption string
	Picture       template.URL
	StartsRow     bool
	panel         plot.Panel
}

type table struct {
	Title string
	Head  []string
	Rows  [][]string
	Note  string
}

// Topic is something that a complete report has.
type Topic struct {
	Name    string `json:"name"`
	Advice  string `json:"advice"`
	Command string `json:"command"`
}

var (
	findCommand = command("sluice find DATA", "dark", "DARK", "output", "run.clust")

	spectrumTopic = Topic{"Spectrum", "Add a file of clusters.", findCommand}
	hitsTopic     = Topic{"Hit map and rate", spectrumTopic.Advice, spectrumTopic.Command}
	etaTopic      = Topic{"Eta distribution", spectrumTopic.Advice, spectrumTopic.Command}
	pedestalTopic = Topic{"Pedestal and noise", "Add the darks, or a saved pedestal.", command("sluice pedestal DARK", "output", "pedestal.npy")}
	badTopic      = Topic{"Bad pixels", "Add clusters that sluice find wrote, with their JSON, or a mask.", command(findCommand, "write-mask", "bad.npy")}
	imageTopic    = Topic{"Image", "Add an image.", command("sluice find DATA", "dark", "DARK", "image", "image.npy")}
	timelineTopic = Topic{"Timeline", "Add a trace.", command(findCommand, "trace", "trace.json")}
	topics        = []Topic{spectrumTopic, hitsTopic, etaTopic, pedestalTopic, badTopic, imageTopic, timelineTopic}
)

type builder struct {
	Options
	ctx      context.Context
	sections []*Section
	shown    map[Topic]bool
	read     map[string]bool // the files that have their section, by identity
	figures  int
	skipped  []string
	failure  error // of a figure that the page had no room for
}

// Build reads the files, and those that their JSON names as darks or pedestal.
func Build(ctx context.Context, paths []string, o Options) (*Page, error) {
	b := &builder{Options: o, ctx: ctx, shown: map[Topic]bool{}, read: map[string]bool{}}
	if b.OpenFrames == nil {
		b.OpenFrames = func(names ...string) (frame.Source, error) { return format.OpenRun(names, format.FrameOptions{}) }
	}
	if b.Progress == nil {
		b.Progress = func(string, int) func(int) { return func(int) {} }
	}
	inputs, err := classify(paths)
	if err != nil {
		return nil, err
	}
	for _, in := range inputs {
		if b.read[identity(in.path)] {
			continue
		}
		b.read[identity(in.path)] = true
		if err := cmp.Or(in.add(b, in.path), b.failure, b.stopped(in.path)); err != nil {
			return nil, err
		}
	}
	if len(b.sections) == 0 {
		return nil, fmt.Errorf("there is nothing to report: %s", strings.Join(b.skipped, "; "))
	}
	slices.SortStableFunc(b.sections, func(a, b *Section) int { return cmp.Compare(a.place, b.place) })
	return &Page{Title: cmp.Or(o.Title, paths[0]), Sections: b.sections, Skipped: b.skipped,
		Missing: slices.DeleteFunc(slices.Clone(topics), func(t Topic) bool { return b.shown[t] })}, nil
}

func (b *builder) stopped(path string) error {
	if b.ctx.Err() == nil {
		return nil
	}
	return fmt.Errorf("stopped reading %s: %w", path, context.Cause(b.ctx))
}

func (b *builder) section(p place, title, file string, shows ...Topic) *Section {
	s := &Section{Title: title, File: file, place: p}
	b.sections = append(b.sections, s)
	for _, t := range shows {
		b.shown[t] = true
	}
	return s
}

// draw adds a figure, unless the page is full.
func (b *builder) draw(s *Section, name string, panel plot.Panel, caption string) {
	b.figures++
	if b.figures > maxFigures {
		b.failure = fmt.Errorf("%s takes the page past its limit of %d figures; give fewer files", s.File, maxFigures)
		return
	}
	s.AddPlot(panel, name, caption)
}

// AddPlot adds a figure. It is drawn at once, so that its data need not be kept.
func (s *Section) AddPlot(panel plot.Panel, name, caption string) {
	var picture bytes.Buffer
	_ = plot.WritePNG(&picture, panel) // only a writer can fail, and a buffer does not
	s.Figures = append(s.Figures, figure{Name: name, Caption: caption, Picture: dataURL("image/png", picture.Bytes()), panel: panel})
}

// AddDrawing adds a figure in SVG.
func (s *Section) AddDrawing(svg, name, caption string) {
	s.Figures = append(s.Figures, figure{Name: name, Caption: caption, Picture: dataURL("image/svg+xml", []byte(svg))})
}

func dataURL(mediaType string, data []byte) template.URL {
	return template.URL("data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(data))
}

// AddFact adds a headline figure.
func (s *Section) AddFact(label, format string, args ...any) {
	s.Facts = append(s.Facts, fact{label, fmt.Sprintf(format, args...)})
}

// AddRows adds a table whose first row is its head. One of many columns takes the page's width.
func (s *Section) AddRows(title string, rows [][]string, note string) {
	// Results come before the lists of settings, which have no head.
	at := len(s.Tables)
	for at > 0 && s.Tables[at-1].Head == nil {
		at--
	}
	s.Tables = slices.Insert(s.Tables, at, table{Title: title, Head: rows[0], Rows: rows[1:], Note: note})
}

// Panel returns the first figure of a name among those of a file.
func (p *Page) Panel(file, name string) (plot.Panel, error) {
	for _, s := range p.Sections {
		if i := slices.IndexFunc(s.Figures, func(f figure) bool { return f.Name == name }); s.File == file && i >= 0 {
			return s.Figures[i].panel, nil
		}
	}
	return plot.Panel{}, fmt.Errorf("the report has no figure %q of %s", name, file)
}

//go:embed page.html
var pageText string

// WriteHTML writes the page.
func (p *Page) WriteHTML(w io.Writer) error {
	return template.Must(template.New("page").Parse(pageText)).Execute(w, p)
}

// command returns a command line for a page to show, with pairs of an option's name and value.
func command(start string, pairs ...string) string {
	for pair := range slices.Chunk(pairs, 2) {
		start += " " + option.Flags(option.With(pair[0], pair[1]))
	}
	return start
}

// Warnings are those of a section. A page speaks of options as the command does.
type Warnings []error

// Texts returns the warnings as the page shows them.
func (w Warnings) Texts() []string { return option.Flags.Texts(w) }

// MarshalJSON writes the Texts.
func (w Warnings) MarshalJSON() ([]byte, error) { return json.Marshal(w.Texts()) }
