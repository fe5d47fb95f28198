package format

import (
	"fmt"
	"io"
	"os"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/profile"
)

type storedCurve struct {
	sidecar.Header
	profile.Curve
}

// CurveWriter writes the curve of a line as JSON.
type CurveWriter struct{ file *output.File }

// CreateCurve starts a .json file. Defer Close.
func CreateCurve(path string, o CreateOptions) (*CurveWriter, error) {
	if err := output.CheckName(path, "a curve", ".json"); err != nil {
		return nil, err
	}
	file, err := o.policy().Create(path)
	if err != nil {
		return nil, err
	}
	return &CurveWriter{file}, nil
}

// Close removes the file unless it was committed.
func (w *CurveWriter) Close() error {
	w.file.Discard()
	return nil
}

// Commit writes the curve, and names the file.
func (w *CurveWriter) Commit(c *profile.Curve) error {
	if err := w.file.WriteJSON(storedCurve{sidecar.HeaderOf("curve"), *c}); err != nil {
		return err
	}
	return output.Commit(w.file)
}

// ReadCurve reads what a CurveWriter wrote.
func ReadCurve(path string) (*profile.Curve, error) {
	const mostBytes = 1 << 20
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, mostBytes+1))
	if err != nil {
		return nil, err
	} else if len(text) > mostBytes {
		return nil, fmt.Errorf("%s is not a curve: it is past the limit of %d bytes", path, mostBytes)
	}
	return parseCurve(path, text)
}

func parseCurve(path string, text []byte) (*profile.Curve, error) {
	var stored storedCurve
	if found, err := sidecar.Parse(path, text, "curve", &stored); err != nil {
		return nil, err
	} else if !found {
		return nil, fmt.Errorf(`%s is not a curve: its "kind" is not "curve"`, path)
	}
	if err := stored.Check(); err != nil {
		return nil, fmt.Errorf("%s: %w: %w", path, frame.ErrCorrupt, err)
	}
	return &stored.Curve, nil
}
