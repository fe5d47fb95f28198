package records

import (
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/internal/format/series"
)

type reader struct{ *File }

func (r reader) Close() error { return r.File.Close() }

// OpenOnDemand opens a file whose reader has large buffers. When too many such
// files are open, the reader is closed, and a later read opens it again.
func OpenOnDemand(path string, open func(path string) (*File, error)) (*File, error) {
	var kept *File
	readers := series.NewSingle(path, func(found string) (reader, error) {
		f, err := open(found)
		switch {
		case err != nil:
			return reader{}, err
		case kept == nil:
			first := *f
			kept = &first
		case f.Layout != kept.Layout || !slices.Equal(f.Index.ends, kept.Index.ends) || !slices.Equal(f.Index.Numbers, kept.Index.Numbers):
			_ = f.Close()
			return reader{}, fmt.Errorf("%s: it has been rewritten since it was opened", path)
		}
		return reader{f}, nil
	})
	if err := readers.Use(func(reader) error { return nil }); err != nil {
		return nil, err
	}
	kept.Close = readers.Close
	kept.ReadFrame = func(position int, into []byte) error {
		return readers.Use(func(r reader) error { return r.ReadFrame(position, into) })
	}
	return kept, nil
}
