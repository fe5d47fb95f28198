package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/words"
)

// ListCounts writes counts by name, such as "3 flat, 1 singular".
func ListCounts(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, words.Grouped(counts[name])+" "+strings.ReplaceAll(name, "_", " "))
	}
	return strings.Join(parts, ", ")
}
