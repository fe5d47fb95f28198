package sumfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/format/h5"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/internal/format/tiff"
	"github.com/sluice-xray/sluice/sum"
)

// textOf returns the JSON in or beside a file, which is empty if there is none.
func textOf(path string) (name string, text []byte, err error) {
	if _, err := os.Stat(path); err != nil {
		return path, nil, err
	} else if isHDF5(path) {
		text, err = h5.DescriptionOfSums(path)
		return path, text, err
	}
	return sidecar.Read(path)
}

// Is reports whether a file says that it holds sums.
func Is(path string) bool {
	name, text, _ := textOf(path)
	header, _ := sidecar.ParseHeader(name, text)
	return header.Kind == Kind
}

// Describe reads the JSON of a file, and checks that it was written with those sums.
func Describe(path string) (d Description, err error) {
	name, text, err := textOf(path)
	if err != nil {
		return d, err
	}
	if found, err := sidecar.Parse(name, text, Kind, &d); err != nil {
		return d, err
	} else if !found {
		return d, fmt.Errorf("%s is not a sum that Sluice wrote, or was copied without %s", path, output.Sidecar(path))
	}
	if err := d.Check(); err != nil {
		return d, fmt.Errorf("%s: %w: %w", name, frame.ErrCorrupt, err)
	}
	return d, sidecar.VerifyText(path, name, text, sidecar.Sample)
}

// Load reads those of the named arrays that the described file has.
func (d Description) Load(path string, names ...string) (f File, err error) {
	f = File{d, map[string]npy.Array{}}
	for _, name := range names {
		if !d.Has(name) {
			continue
		} else if err := hostmem.Check(path, d.BytesOf(name)); err != nil {
			return f, err
		} else if f.Loaded[name], err = d.loadArray(path, name); err != nil {
			return f, err
		}
	}
	if err := f.Check(); err != nil {
		return f, fmt.Errorf("%s: %w: %w", path, frame.ErrCorrupt, err)
	}
	return f, nil
}

func (d Description) loadArray(path, name string) (a npy.Array, err error) {
	a.Type, a.Shape = d.LayoutOf(name)
	switch stored := d.Arrays[name]; {
	case isHDF5(path):
		a.Data, err = h5.ReadSums(path, name, a.Type, a.Shape)
	case name == Data && isTIFF(path):
		a.Data, err = readPages(path, a.Type, d.BytesOf(Data))
	case name == Data:
		return npy.ReadArray(path)
	case stored.Ending == "":
		a.Data = stored.Inline
	default:
		beside := PathOf(path, name) // and never a name that the JSON chooses
		if a, err = npy.ReadArray(beside); errors.Is(err, fs.ErrNotExist) {
			return a, fmt.Errorf("%s was copied or renamed without %s: %w", path, beside, fs.ErrNotExist)
		} else if err == nil {
			err = sidecar.Verify(beside, sidecar.Path(path), stored.Seal, sidecar.Sample)
		}
	}
	return a, err
}

func readPages(path string, t frame.Type, bytes int) ([]byte, error) {
	pages, err := tiff.Open(path)
	if err != nil {
		return nil, err
	}
	defer pages.Close()
	info := pages.Info()
	if info.Type != t || info.Frames*info.FrameBytes() != bytes {
		return nil, fmt.Errorf("%s: %w: its pages are not those that its JSON describes", path, frame.ErrCorrupt)
	}
	all := frame.NewBatch(info, info.Frames)
	return all.Pixels, pages.Read(0, all)
}

// Read returns the result that a file was made of, exactly, and its description.
func Read(path string) (*sum.Result, Description, error) {
	d, err := Describe(path)
	if err != nil {
		return nil, d, err
	}
	f, err := d.Load(path, d.Names()...)
	if err != nil {
		return nil, d, err
	}
	r, err := f.result()
	if err != nil {
		return nil, d, fmt.Errorf("%s: %w: %w", path, frame.ErrCorrupt, err)
	}
	return r, d, nil
}
