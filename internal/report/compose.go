package report

import (
	"encoding/base64"
	"html/template"

	"github.com/sluice-xray/sluice/internal/report/plot"
)

// These let another package compose a page of its own results.

// AddFact adds a headline figure.
func (s *Section) AddFact(label, format string, args ...any) { s.fact(label, format, args...) }

// AddPlot adds a figure.
func (s *Section) AddPlot(panel plot.Panel, name, caption string) error {
	var b builder
	b.draw(s, name, panel, caption)
	return b.failure
}

// AddDrawing adds a figure in SVG.
func (s *Section) AddDrawing(svg, name, caption string) {
	picture := template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString([]byte(svg)))
	s.Figures = append(s.Figures, figure{Name: name, Caption: caption, Picture: picture})
}

// AddRows adds a table whose first row is its head. One of many columns takes the page's width.
func (s *Section) AddRows(title string, rows [][]string, note string) {
	s.Tables = append(s.Tables, table{Title: title, Head: rows[0], Rows: rows[1:], Note: note})
}
