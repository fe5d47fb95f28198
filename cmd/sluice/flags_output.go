package main

import "path/filepath"

// outputFlags name a command's main output. Embed them with
// `embed:"" set:"output=What it is."`.
type outputFlags struct {
	Output string `short:"o" required:"" placeholder:"OUT" help:"${output}"`
	Force  bool   `help:"Replace outputs that exist."`
}

// distinctOutputs refuses two outputs of one name. Empty paths are not outputs.
func distinctOutputs(paths ...string) error {
	seen := map[string]bool{}
	for _, path := range paths {
		full, _ := filepath.Abs(path)
		if path != "" && seen[full] {
			return usagef("two outputs are both named %s", path)
		}
		seen[full] = true
	}
	return nil
}
