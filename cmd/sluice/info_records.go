package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"

	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

// recordsReport is the JSON beside a table of events, photons or fits.
type recordsReport map[string]any

func (cmd *infoCommand) describeRecords(c *console) error {
	name, text, err := sidecar.Read(cmd.File)
	if err != nil {
		return err
	}
	r := recordsReport{}
	if err := json.Unmarshal(text, &r); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	r["path"] = cmd.File
	return c.print(r)
}

func (r recordsReport) writeText(w io.Writer) {
	fmt.Fprintf(w, "%s: %s\n", r["path"], r["kind"])
	details := maps.Clone(r)
	delete(details, "path")
	delete(details, "kind")
	writeDetails(w, details)
}
