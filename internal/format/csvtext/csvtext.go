// Package csvtext keeps text as text in the CSV files that Sluice writes.
package csvtext

import "strings"

// Guarded puts an apostrophe before whatever a spreadsheet would take for a formula. Besides at the start,
// that may be after a semicolon, a tab or a line break, at which some spreadsheets split a file.
func Guarded(text string) string {
	var guarded strings.Builder
	starts := true
	for _, r := range text {
		if starts && strings.ContainsRune("=+-@\t\r", r) {
			guarded.WriteByte('\'')
		}
		starts = strings.ContainsRune(";\t\r\n", r) || starts && (r == ' ' || r == '"')
		guarded.WriteRune(r)
	}
	return guarded.String()
}
