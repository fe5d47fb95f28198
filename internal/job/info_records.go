package job

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/engine/busy"
	"github.com/sluice-xray/sluice/internal/format/rows"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/internal/format/sumfile"
)

// recordsReport is the JSON beside a table of events, etas or fits, an
// image or a gain map, or any of our JSON by itself.
type recordsReport map[string]any

func (cmd *Info) describeRecords() (Report, error) {
	name, text, err := sidecar.Read(cmd.File)
	if err == nil {
		err = rows.Verify(cmd.File, format.EventPixelsPath(cmd.File))
	}
	if err != nil {
		return nil, err
	}
	r := recordsReport{}
	if err := json.Unmarshal(text, &r); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return r.of(cmd.File), nil
}

// of names the file, and leaves out what is no reading matter.
func (r recordsReport) of(path string) recordsReport {
	r["path"] = path
	delete(r, "seal")
	delete(r, "parts_seal")
	if r["kind"] == sumfile.Kind {
		delete(r, "arrays")
	}
	if r["kind"] == "eta_tables" {
		delete(r, "bins")
		delete(r, "resolving")
	}
	return r
}

// isMap reports whether an array is an image or a gain map, of which its JSON says more than its pixels.
func isMap(path string) bool {
	kind := sidecarKind(path)
	return kind == "image" || kind == "gain"
}

// sidecarKind is empty unless one of our JSON lies beside the file.
func sidecarKind(path string) string {
	name, text, _ := sidecar.Read(path)
	header, _ := sidecar.ParseHeader(name, text)
	return header.Kind
}

func isTrace(path string) bool {
	if stat, err := os.Stat(path); err != nil || !stat.Mode().IsRegular() || !strings.EqualFold(filepath.Ext(path), ".json") {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	_, _, err = new(busy.Log).ReadTrace(file)
	return err == nil
}

// ownJSON describes saved tables, the JSON beside one of our files, or a PNG image
// by its JSON. It returns nil for anything else, such as a run's master.
func ownJSON(path string) recordsReport {
	name := path
	if strings.EqualFold(filepath.Ext(path), ".png") {
		name = sidecar.Path(path)
	}
	stat, err := os.Stat(name)
	if err != nil || !strings.EqualFold(filepath.Ext(name), ".json") || !stat.Mode().IsRegular() || stat.Size() > maxTablesBytes {
		return nil
	}
	var r recordsReport
	text, err := os.ReadFile(name)
	if err != nil || json.Unmarshal(text, &r) != nil || r["kind"] == nil || r["format_version"] == nil {
		return nil
	}
	return r.of(path)
}

func (r recordsReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "%s: %s\n", r["path"], r["kind"])
	details := maps.Clone(r)
	delete(details, "path")
	delete(details, "kind")
	writeDetails(w, details)
}
