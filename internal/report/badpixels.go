package report

import (
	"encoding/json"
	"fmt"
	"image"
	"math"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/pedestal"
)

// namedPixels is how many of a kind a table names.
const namedPixels = 12

// pixelList is a kind of bad pixel. Pixels may be only the first of them.
type pixelList struct {
	Count  int             `json:"count"`
	Pixels []cluster.Pixel `json:"pixels"`
}

// hasUnmasked says whether any of the pixels was not masked as hot, as a stuck one may be.
func (l pixelList) hasUnmasked(c *pedestal.Corrections) bool {
	if c.MaskedHot() == 0 || l.Count > c.MaskedHot() {
		return l.Count > 0
	}
	return slices.ContainsFunc(l.Pixels, func(p cluster.Pixel) bool { return !slices.Contains(c.Hot, p) })
}

type badKind struct {
	name string
	pixelList
}

func listWhere(shape frame.Shape, isBad func(i int) bool) (l pixelList) {
	for i := range shape.Pixels() {
		if isBad(i) {
			l.Count, l.Pixels = l.Count+1, append(l.Pixels, cluster.Pixel{X: i % shape.Cols, Y: i / shape.Cols})
		}
	}
	return l
}

// addHealth shows what the finder judged. The pedestal may be nil.
func (b *builder) addHealth(run provenance, start *pedestal.Pedestal) {
	var summary struct {
		Masked int `json:"masked_pixels"`
		Health *struct {
			Hot, Stuck, Dead, Adrift pixelList
			Stalls                   []cluster.Stall
		}
	}
	c, hotName := run.corrections, "Hot"
	if c.MaskedHot() > 0 {
		hotName = "Masked as hot"
	}
	if run.shape.Check() != nil {
		return
	}
	if json.Unmarshal(run.summary, &summary) != nil || summary.Health == nil {
		// Events and histograms know only of hot pixels.
		if c != nil && len(c.Hot) > 0 {
			b.drawBadPixels(run.path, run.shape, badKind{hotName, pixelList{len(c.Hot), c.Hot}})
		}
		return
	}
	var masked pixelList
	if start != nil {
		masked = listWhere(start.Shape, func(i int) bool { return math.IsNaN(start.Mean[i]) })
	}
	masked.Count = summary.Masked - c.MaskedHot()
	h := summary.Health
	s := b.drawBadPixels(run.path, run.shape, badKind{hotName, h.Hot}, badKind{"Stuck", h.Stuck}, badKind{"Dead", h.Dead}, badKind{"Adrift", h.Adrift}, badKind{"Masked", masked})
	unmasked := "hot, stuck or dead"
	if c != nil {
		unmasked = "stuck or dead"
	}
	if c == nil && h.Hot.Count > 0 || h.Stuck.hasUnmasked(c) || h.Dead.hasUnmasked(c) {
		s.Warnings = append(s.Warnings, fmt.Errorf("%s: %s pixels were not masked; %w saves a mask of them", run.path, unmasked, option.Named("write-mask").Of("find")))
	}
	if c != nil && c.HotKept && h.Hot.Count > 0 {
		s.Warnings = append(s.Warnings, fmt.Errorf("%s: the clusters of hot pixels were kept, as %w asks", run.path, option.Named("keep-hot").Of("find")))
	}
	if len(h.Stalls) > 0 {
		s.Warnings = append(s.Warnings, fmt.Errorf("%s: the pedestal stopped following at frame %d, for %s, so their clusters are wrong (stalls in all: %d)",
			run.path, h.Stalls[0].Frame, words.Count(h.Stalls[0].Frames, "frame"), len(h.Stalls)))
	}
}

func (b *builder) drawBadPixels(path string, shape frame.Shape, kinds ...badKind) *Section {
	s := b.section(badPixelsPlace, "Bad pixels", path, badTopic)
	places := table{Title: "Places", Head: []string{"kind", "the first, as (x,y)"}}
	var marks []plot.Marks
	caption := "Marks are drawn larger than a pixel where they would be too small to see."
	for _, kind := range kinds {
		s.AddFact(kind.name, "%s", words.Grouped(max(kind.Count, 0)))
		if len(kind.Pixels) < kind.Count {
			caption = "Not all are drawn: the file lists only the first. Add the mask that sluice find saves to see them all."
		}
		if len(kind.Pixels) == 0 {
			continue
		}
		m, named := plot.Marks{Name: strings.ToLower(kind.name)}, []string{}
		for i, p := range kind.Pixels {
			m.Pixels = append(m.Pixels, image.Pt(p.X, p.Y))
			if i < namedPixels {
				named = append(named, fmt.Sprintf("(%d,%d)", p.X, p.Y))
			}
		}
		if kind.Count > len(named) {
			named = append(named, "…")
		}
		marks, places.Rows = append(marks, m), append(places.Rows, []string{m.Name, strings.Join(named, " ")})
	}
	if len(marks) > 0 {
		b.draw(s, s.Title, plot.MarkedPixels(pixelAxes(s.Title), shape, marks...), caption)
		s.Tables = append(s.Tables, places)
	}
	return s
}
