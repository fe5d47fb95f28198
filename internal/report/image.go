package report

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"io"
	"math"
	"os"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/report/plot"
)

// The names of an image's figures.
const (
	PixelFigure    = "Pixel resolution"
	SubPixelFigure = "Sub-pixel resolution"
)

// imaging is the part of the JSON beside an image that the page needs.
type imaging struct {
	Sensor frame.Shape `json:"sensor"`
	Zoom   int         `json:"zoom"`
	Gain   string      `json:"gain"`
	Unit   string      `json:"energy_unit"`
	Tables struct {
		Method eta.Method `json:"method"`
	} `json:"tables"`
	eta.Totals
	PileUp  *cluster.PileUp `json:"pile_up"`
	Windows []struct {
		Energy     string         `json:"energy"`
		Correction eta.Correction `json:"correction"`
	} `json:"windows"`
}

// imaging joins the settings and the summary, which may be absent.
func (d description) imaging() (m imaging, err error) {
	if err = json.Unmarshal(d.Settings, &m); err == nil && d.Summary != nil {
		err = json.Unmarshal(d.Summary, &m)
	}
	return m, err
}

func (m imaging) unit() string {
	if m.Gain != "" {
		return "keV"
	}
	return cmp.Or(m.Unit, "ADU")
}

// addPlacement tells photons from clusters, of which only the methods of η make one photon each.
func (m imaging) addPlacement(s *Section) {
	s.AddFact("Photons placed", "%s", words.Grouped(m.Placed))
	if method := m.Tables.Method; method != "" {
		s.AddFact("Method", "%s", clipped(string(method)))
	}
	clusters := m.Clusters - m.Placed
	if m.Photons > 0 {
		s.AddFact("Photons left out", "%s", words.Grouped(max(0, m.Photons-m.Placed)))
		clusters = min(m.Clusters, m.NoGain+m.NotFinite+m.Saturated)
	}
	if m.Photons == 0 || clusters > 0 {
		s.AddFact("Clusters left out", "%s", words.Grouped(max(0, clusters)))
	}
	s.addPileUp(m.PileUp)
	if m.CrowdedFrames > 0 {
		s.Warnings = append(s.Warnings, fmt.Errorf("%s: %s had too much light to resolve, so photons are missing or misplaced", s.File, words.CountOf(m.CrowdedFrames, "frame")))
	}
}

func (b *builder) addImage(path string) error {
	d, err := readDescription(path, imageKind)
	if err != nil {
		return err
	}
	m, err := d.imaging()
	if err != nil || m.Sensor.Check() != nil || m.Zoom < 1 || m.Zoom > eta.MaxZoom {
		return fmt.Errorf("%s: %w: the JSON beside it does not give the sensor's shape and the zoom", path, frame.ErrCorrupt)
	}
	shape := eta.Image{Sensor: m.Sensor, Zoom: m.Zoom}.Shape()
	var src frame.Source
	if extension(path) == ".png" {
		src, err = openPNG(path, shape, d.White)
	} else {
		src, err = format.OpenFrames(path, format.FrameOptions{})
	}
	if err != nil {
		return err
	}
	defer src.Close()
	info := src.Info()
	images := max(1, len(m.Windows))
	if d.IsGrouped() {
		if images *= len(d.Groups); d.CheckGroups() != nil || len(d.GroupPhotons) != len(d.Groups) ||
			slices.ContainsFunc(d.GroupPhotons, func(photons []int64) bool { return len(photons) != max(1, len(m.Windows)) }) {
			return fmt.Errorf("%s: %w: the groups in the JSON beside it contradict each other", path, frame.ErrCorrupt)
		}
	}
	if info.Shape != shape || info.Frames != images {
		return fmt.Errorf("%s: %w: it holds %s of %v, but the JSON beside it describes %d of %v",
			path, frame.ErrCorrupt, words.Count(info.Frames, "image"), info.Shape, images, shape)
	}
	if err := hostmem.Check(path, info.FrameBytes()); err != nil {
		return err
	}

	s := b.section(imagePlace, "Image", path, imageTopic)
	m.addPlacement(s)
	s.AddFact("Sensor", "%d × %d", m.Sensor.Rows, m.Sensor.Cols)
	s.AddFact("Bins per pixel", "%d × %[1]d", m.Zoom)
	s.addTable("Settings", pick(d.Settings, "flat", "gain", "lone", "dither", "seed", "tables"))
	s.addTable("Totals", d.Summary, "windows", "flat_totals", "pile_up")
	for _, w := range m.Windows {
		if c := w.Correction; c.BlindBins > 0 {
			at := ""
			if w.Energy != ":" {
				at = " at " + clipped(w.Energy)
			}
			s.Warnings = append(s.Warnings, fmt.Errorf("%s is NaN in %s%s, where the flat field was dark; that leaves out %s",
				path, words.CountOf(c.BlindBins, "bin"), at, words.CountOf(c.BlindPhotons, "photon")))
		}
	}
	if groups := s.addGroups(d.List); groups != nil {
		return b.drawGroupImages(s, src, m, groups, d.GroupPhotons)
	}
	batch := frame.NewBatch(info, 1)
	for i := range info.Frames {
		if err := cmp.Or(src.Read(i, batch), b.stopped(path)); err != nil {
			return err
		}
		b.drawImage(s, zoomed{m.Sensor, m.Zoom, info.Type, batch.Pixels}, m.energies(i))
	}
	return nil
}

// energies names a window.
func (m imaging) energies(window int) string {
	if window < len(m.Windows) && m.Windows[window].Energy != ":" {
		return fmt.Sprintf("Energies %s %s", clipped(m.Windows[window].Energy), m.unit())
	}
	return "All energies"
}

// drawGroupImages reads one image at a time. Photons are those of each group in each window.
func (b *builder) drawGroupImages(s *Section, src frame.Source, m imaging, d *design, photons [][]int64) error {
	info, windows := src.Info(), max(1, len(m.Windows))
	if err := hostmem.Check("the images of "+s.File, info.FrameBytes()+16*info.Shape.Pixels()+planesBytes*m.Sensor.Pixels()); err != nil {
		return err
	}
	c := curves{title: "Photons", quantity: "photons per frame", noun: "energy window", errors: countingErrors,
		at: func(g, window int) reading { return counted(float64(photons[g][window]), d.Groups[g].Frames) }}
	for window := range windows {
		c.names = append(c.names, m.energies(window))
	}
	b.drawCurves(s, d, c)
	batch := frame.NewBatch(info, 1)
	for window, energies := range c.names {
		p, all := newPlanes(m.Sensor, "photons per pixel and frame", d), make([]float64, info.Shape.Pixels())
		for g, one := range d.Groups {
			if err := cmp.Or(src.Read(g*windows+window, batch), b.stopped(s.File)); err != nil {
				return err
			}
			z := zoomed{m.Sensor, m.Zoom, info.Type, batch.Pixels}
			for y := range info.Shape.Rows {
				addTo(all[y*info.Shape.Cols:], z.row(y, 0, m.Sensor.Cols))
			}
			means := perFrame(z.pixels(image.Rect(0, 0, m.Sensor.Cols, m.Sensor.Rows)), one.Frames)
			b.addPlane(s, p, g, means, func(int) float64 { return float64(one.Frames) }, energies+". ")
		}
		b.drawImageDifference(s, p, energies+". ")
		b.drawImage(s, zoomed{m.Sensor, m.Zoom, frame.Float64, frame.Bytes(all)}, energies+", in all groups")
	}
	return nil
}

// pick returns the JSON object with only the named keys.
func pick(text []byte, keys ...string) []byte {
	var all map[string]json.RawMessage
	_ = json.Unmarshal(text, &all)
	some := map[string]json.RawMessage{}
	for _, key := range keys {
		some[key] = all[key]
	}
	return marshalled(some)
}

// zoomed is an image as it is stored.
type zoomed struct {
	sensor frame.Shape
	zoom   int
	t      frame.Type
	data   []byte
}

// row returns the bins of row y within a range of pixels.
func (z zoomed) row(y, left, right int) []float64 {
	size := z.zoom * z.t.Size()
	return npy.Array{Type: z.t, Data: z.data[y*z.sensor.Cols*size:][left*size : right*size]}.Float64s()
}

// pixels adds up the bins of each pixel in an area.
func (z zoomed) pixels(area image.Rectangle) []float64 {
	sums := make([]float64, area.Dx()*area.Dy())
	for y := range area.Dy() * z.zoom {
		for x, value := range z.row(area.Min.Y*z.zoom+y, area.Min.X, area.Max.X) {
			sums[y/z.zoom*area.Dx()+x/z.zoom] += value
		}
	}
	return sums
}

// drawImage shows the image at both resolutions. Of one with more bins than a
// figure has dots, it shows the whole at pixel resolution and the middle at both.
func (b *builder) drawImage(s *Section, z zoomed, energies string) {
	const mostBins = 512
	whole := image.Rect(0, 0, z.sensor.Cols, z.sensor.Rows)
	area, part := whole, ""
	if max(whole.Dx(), whole.Dy())*z.zoom > mostBins || z.zoom == 1 {
		b.draw(s, "Whole image", plot.Map(pixelAxes("Whole image"), "photons per pixel", z.sensor, z.pixels(whole)), energies+". Pixels in which a flat field was dark are grey.")
		reach, middle := image.Pt(1, 1).Mul(max(1, mostBins/4/z.zoom)), whole.Max.Div(2)
		area, part = image.Rectangle{Min: middle.Sub(reach), Max: middle.Add(reach)}.Intersect(whole), ", the middle of the image"
	}
	if z.zoom == 1 {
		return
	}
	var bins []float64
	for y := area.Min.Y * z.zoom; y < area.Max.Y*z.zoom; y++ {
		bins = append(bins, z.row(y, area.Min.X, area.Max.X)...)
	}
	shape := frame.Shape{Rows: area.Dy(), Cols: area.Dx()}
	edges := plot.Extent{Left: float64(area.Min.X), Right: float64(area.Max.X), Top: float64(area.Min.Y), Bottom: float64(area.Max.Y)}
	b.draw(s, PixelFigure, plot.Plane(pixelAxes(PixelFigure), "photons per pixel", shape, z.pixels(area), edges), energies+part+".")
	b.draw(s, SubPixelFigure, plot.Plane(pixelAxes(SubPixelFigure), fmt.Sprintf("photons per bin of 1/%d pixel", z.zoom),
		eta.Image{Sensor: shape, Zoom: z.zoom}.Shape(), bins, edges), "The same photons, each placed within its pixel.")
	if part != "" && b.failure == nil {
		s.Figures[len(s.Figures)-2].StartsRow = true
	}
}

// openPNG returns the images that a PNG shows one below the other, in photons.
func openPNG(path string, shape frame.Shape, white []float64) (frame.Source, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	config, err := png.DecodeConfig(file)
	if err != nil || config.Width != shape.Cols || config.Height != shape.Rows*len(white) {
		return nil, fmt.Errorf("%s: %w: it is not the PNG of %s of %v that its JSON describes",
			path, frame.ErrCorrupt, words.Count(len(white), "image"), shape)
	}
	if err := cmp.Or((frame.Shape{Rows: config.Height, Cols: config.Width}).Check(), hostmem.Check("it", 12*config.Width*config.Height)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	picture, err := png.Decode(bufio.NewReader(io.NewSectionReader(file, 0, math.MaxInt64)))
	grey, isGrey := picture.(*image.Gray)
	if err != nil || !isGrey {
		return nil, fmt.Errorf("%s: %w: it is not a whole PNG of 8-bit greys", path, frame.ErrCorrupt)
	}
	values := make([]float32, len(grey.Pix))
	for i, shade := range grey.Pix {
		values[i] = float32(float64(shade) / 255 * white[i/shape.Pixels()])
	}
	return frame.FromMemory(shape, values)
}
