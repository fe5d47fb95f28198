// Package sidecar reads the JSON that describes one of Sluice's files.
package sidecar

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/output"
)

// maxBytes is room for ten million gaps in a run's frame numbers.
const maxBytes = 1 << 30

// Header is what all such JSON starts with.
type Header struct {
	Kind    string `json:"kind"`
	Version int    `json:"format_version"`
}

// Path returns where the JSON of the file at path lies: beside it or, for a
// link that has none of its own, beside the link's target.
func Path(path string) string {
	if _, err := os.Stat(output.Sidecar(path)); err == nil {
		return output.Sidecar(path)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		if _, err := os.Stat(output.Sidecar(target)); err == nil {
			return output.Sidecar(target)
		}
	}
	return output.Sidecar(path)
}

// Read returns the name and the text of the JSON beside the file at path. The
// text is empty if there is none.
func Read(path string) (name string, text []byte, err error) {
	name = Path(path)
	stat, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return name, nil, nil
	}
	if err == nil && stat.Size() > maxBytes {
		return name, nil, fmt.Errorf("%s: its %d bytes are past the limit of %d", name, stat.Size(), maxBytes)
	}
	text, err = os.ReadFile(name)
	if err == nil && len(text) == 0 {
		err = fmt.Errorf("%s: %w: it is empty", name, frame.ErrCorrupt)
	}
	return name, text, err
}

// ParseHeader returns the header of a text, which is zero if the text is empty
// or is someone else's JSON. It refuses a newer version of any of our kinds, so
// that no reader takes such a file for a plain array.
func ParseHeader(name string, text []byte) (Header, error) {
	if len(text) == 0 {
		return Header{}, nil
	}
	var h Header
	err := json.Unmarshal(text, &h)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); mistyped || err == nil && h.Kind == "" {
		if bytes.Contains(text, []byte(`"format_version"`)) && bytes.Contains(text, []byte(`"kind"`)) {
			return Header{}, fmt.Errorf("%s: %w: its kind must be text, and its format_version a whole number", name, frame.ErrCorrupt)
		}
		return Header{}, nil
	}
	if err != nil {
		return Header{}, fmt.Errorf("%s: %w: it is not JSON: %w", name, frame.ErrCorrupt, err)
	}
	if newest, ours := versions[h.Kind]; ours {
		err = CheckVersion(name, h.Version, newest)
	}
	return h, err
}

// Parse decodes text into value if it is of the wanted kind.
func Parse(name string, text []byte, kind string, value any) (found bool, err error) {
	h, err := ParseHeader(name, text)
	if err != nil || h.Kind != kind {
		return false, err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return false, fmt.Errorf("%s: %w: %w", name, frame.ErrCorrupt, err)
	}
	return true, nil
}

// Load is Parse of the JSON beside the file at path, whose name it returns. It refuses one of that kind which was written with another file.
func Load(path, kind string, depth Depth, value any) (name string, found bool, err error) {
	name, text, err := Read(path)
	if err == nil {
		found, err = Parse(name, text, kind, value)
	}
	if found {
		err = VerifyText(path, name, text, depth)
	}
	return name, found && err == nil, err
}
