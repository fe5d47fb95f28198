package sidecar

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/output"
)

// sealedWhole has the kinds that may be nearly all zeros, or are small, and are written in one go.
var sealedWhole = map[string]bool{"pedestal": true, "histogram": true, "gain": true, "fits": true, "image": true}

// Write writes a description with a Header into the JSON of a file whose contents are complete, and seals the two together.
func Write(to *output.File, description any, of *output.File) error {
	return write(to, description, of.Seal)
}

// WriteFor is Write for a file that has its name already.
func WriteFor(to *output.File, description any, path string) error {
	return write(to, description, func(whole bool) (output.Seal, error) { return output.SealOf(path, whole) })
}

func write(to *output.File, description any, sealOf func(whole bool) (output.Seal, error)) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(description); err != nil {
		return fmt.Errorf("cannot write %s: %w", to.Path(), err)
	}
	h, err := ParseHeader(to.Path(), text.Bytes())
	if err != nil {
		return err
	}
	seal, err := sealOf(sealedWhole[h.Kind])
	if err != nil {
		return err
	}
	text.Truncate(text.Len() - len("}\n"))
	text.WriteString(`,"seal":`)
	_ = encoder.Encode(seal)
	text.Truncate(text.Len() - 1)
	text.WriteString("}\n")
	if h.Kind == "frames" { // not indented, since a lossy run has an entry for every loss
		_, err = to.Write(text.Bytes())
		return err
	}
	return to.WriteJSON(json.RawMessage(text.Bytes()))
}

// SealIn returns the seal in the JSON of one of our files. Release 0.1.0 wrote none.
func SealIn(name string, text []byte) (*output.Seal, error) {
	if h, err := ParseHeader(name, text); err != nil || !IsKind(h.Kind) {
		return nil, err
	}
	var sealed struct{ Seal *output.Seal }
	if err := json.Unmarshal(text, &sealed); err != nil {
		return nil, fmt.Errorf("%s: %w: its seal cannot be read: %w", name, frame.ErrCorrupt, err)
	}
	return sealed.Seal, nil
}

// Depth is how much of a file is compared with its seal.
type Depth bool

// The depths. Whole takes all the file if the seal covers that.
const (
	Sample Depth = false
	Whole  Depth = true
)

// Verify refuses the JSON called name if its seal, which may be nil, is not that of the file at path.
func Verify(path, name string, seal *output.Seal, depth Depth) error {
	if seal == nil {
		return nil
	}
	found, err := output.SealOf(path, false)
	if err == nil && depth == Whole && seal.Whole != nil && seal.Matches(found) {
		found, err = output.SealOf(path, true)
	}
	if err != nil || seal.Matches(found) {
		return err
	}
	difference := "the checksum differs"
	if found.Bytes != seal.Bytes {
		difference = fmt.Sprintf("it has %d bytes, not %d", found.Bytes, seal.Bytes)
	}
	return fmt.Errorf("%s: %w: it does not belong with %s, which was written for other contents (%s); "+
		`if the file was replaced, remove the JSON, and if the JSON still describes it after an edit, remove its key "seal"`, path, frame.ErrCorrupt, name, difference)
}

// ReadSealed is Read that refuses a JSON which was written with another file.
func ReadSealed(path string, depth Depth) (name string, text []byte, err error) {
	if name, text, err = Read(path); err != nil {
		return name, nil, err
	}
	return name, text, VerifyText(path, name, text, depth)
}

// VerifyText is Verify of the seal in a JSON's text.
func VerifyText(path, name string, text []byte, depth Depth) error {
	seal, err := SealIn(name, text)
	if err != nil {
		return err
	}
	return Verify(path, name, seal, depth)
}
