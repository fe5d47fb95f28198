package bench

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"

	"github.com/sluice-xray/sluice/internal/base/option"
)

// LadderVersion is the version of a ladder's JSON.
const LadderVersion = 1

const maxLadderBytes = 16 << 20

// ReadLadder returns the rungs in the JSON of a ladder.
func ReadLadder(path string) ([]Rung, error) {
	ladder := option.Named("ladder").Of("bench")
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(unicode.UTF8BOM.NewDecoder().Reader(file), maxLadderBytes+1))
	if err != nil {
		return nil, err
	} else if len(text) > maxLadderBytes {
		return nil, fmt.Errorf("%s is past the limit of 16 MiB for the JSON of %w", path, ladder)
	}
	var saved struct {
		Version int    `json:"format_version"`
		Rungs   []Rung `json:"rows"`
	}
	if err := json.Unmarshal(text, &saved); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("line %d: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
		}
		return nil, fmt.Errorf("%s is not the JSON of %w: %w", path, ladder, err)
	}
	if saved.Version > LadderVersion {
		return nil, fmt.Errorf("%s has format version %d, and this Sluice reads %d", path, saved.Version, LadderVersion)
	}
	if len(saved.Rungs) == 0 || saved.Rungs[0].Schedule == "" {
		return nil, fmt.Errorf("%s holds no measured rungs; it must be the JSON of %w", path, ladder)
	}
	for _, rung := range saved.Rungs {
		if err := rung.Check(); err != nil {
			return nil, fmt.Errorf("%s: rung %q at size %d: %w", path, rung.Name, rung.Size, err)
		}
	}
	return saved.Rungs, nil
}
