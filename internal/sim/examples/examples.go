// Package examples holds the machine files and kernels that sluice sim example prints.
package examples

import (
	"embed"
	"strings"
)

//go:embed *.yaml *.star
var files embed.FS

// Example is one file. Its first line says what it shows.
type Example struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	Text    string `json:"text"`
}

// All returns the examples in the order of their names.
func All() (all []Example) {
	entries, _ := files.ReadDir(".")
	for _, entry := range entries {
		text := Text(entry.Name())
		first, _, _ := strings.Cut(text, "\n")
		all = append(all, Example{entry.Name(), strings.TrimPrefix(first, "# "), text})
	}
	return all
}

// Text returns the example of a name, or "".
func Text(name string) string {
	text, _ := files.ReadFile(name)
	return string(text)
}
