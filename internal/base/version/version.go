// Package version names the release.
package version

import (
	_ "embed"
	"strings"
)

// The file is the one place that states the version. The Python package links to it.
//
//go:embed VERSION
var file string

// Number is such as 0.1.0.
var Number = strings.TrimSpace(file)
