package study

import (
	"embed"
	"strings"
)

//go:embed examples
var exampleFiles embed.FS

// Example is a machine file or a kernel that sluice sim example prints.
// Its first line says what it shows.
type Example struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	Text    string `json:"text"`
}

// Examples returns the examples in the order of their names.
func Examples() (all []Example) {
	entries, _ := exampleFiles.ReadDir("examples")
	for _, entry := range entries {
		text, _ := exampleFiles.ReadFile("examples/" + entry.Name())
		first, _, _ := strings.Cut(string(text), "\n")
		all = append(all, Example{entry.Name(), strings.TrimPrefix(first, "# "), string(text)})
	}
	return all
}
