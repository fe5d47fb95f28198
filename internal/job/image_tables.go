package job

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/output"
)

// maxTablesBytes is several times the size of the largest tables.
const maxTablesBytes = 64 << 20

func readTables(path string) (*eta.Tables, error) {
	if stat, err := os.Stat(path); err == nil && stat.Size() > maxTablesBytes {
		return nil, fmt.Errorf("%s: its %d bytes are past the limit of %d for tables", path, stat.Size(), maxTablesBytes)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	t := new(eta.Tables)
	if err := json.Unmarshal(text, t); err != nil {
		return nil, fmt.Errorf("%s is not a file from %w: %w", path, named("write-tables"), err)
	}
	return t, nil
}

// SaveTables writes the file that the option tables takes.
func SaveTables(path string, force bool, t *eta.Tables) error {
	file, err := output.Policy{Force: force}.Create(path)
	if err != nil {
		return err
	}
	defer file.Discard()
	return commitTables(file, t)
}

func commitTables(file *output.File, t *eta.Tables) error {
	if err := json.NewEncoder(file).Encode(t); err != nil {
		return err
	}
	return output.Commit(file)
}

// checkTables refuses tables that contradict the options.
func checkTables(name string, t *eta.Tables, o eta.Options) error {
	switch d := t.Description(); {
	case cmp.Or(o.Method, d.Method) != d.Method || cmp.Or(o.Transform, d.Transform) != d.Transform:
		return fmt.Errorf("%s was learnt with %w %w; for others, learn from the flat field again",
			name, option.With("method", d.Method), option.With("transform", d.Transform))
	case d.Gain && o.Gain == nil:
		return fmt.Errorf("%s was learnt with a gain map, so it needs %w", name, named("gain"))
	case !d.Gain && o.Gain != nil:
		return fmt.Errorf("%s was learnt without a gain map; to use %w, learn from the flat field again", name, named("gain"))
	}
	return nil
}

// learntFrom returns the photons that taught the tables.
func learntFrom(d eta.Description) (photons int64) {
	for _, inBin := range d.Photons {
		photons += inBin
	}
	return photons
}

func (r *run) warnOfFewPhotons(name string, d eta.Description) {
	const few = 10_000 // a flat field whose own noise adds some 0.004 pixel to positions
	// The ranks of Resolve pool both axes and their mirror images.
	if least := slices.Min(d.Photons); d.Method == eta.Resolve && least > 0 && least < few/5 {
		r.warnf("%s: only %s taught the tables, so positions are rough; a flat field with %s or more gives better ones", name, words.CountOf(least, "photon"), words.Grouped(10*few))
	} else if d.Method != eta.Resolve && (learntFrom(d) < few || least < few/10) {
		r.warnf("%s: a table rests on only %s, so positions are rough; a flat field should have %s or more", name, words.CountOf(least, "photon"), words.Grouped(10*few))
	}
}
