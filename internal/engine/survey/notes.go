package survey

import "fmt"

// Notes gathers the warnings about one source.
type Notes struct {
	Name string // of the source, which each warning starts with
	All  []error
}

// If adds a warning if its condition holds.
func (n *Notes) If(when bool, format string, args ...any) {
	if when {
		n.All = append(n.All, fmt.Errorf("%s: %w", n.Name, fmt.Errorf(format, args...)))
	}
}
