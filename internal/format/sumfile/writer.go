package sumfile

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/h5"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/internal/format/tiff"
)

const (
	// mostInlineBytes of an array go into the JSON, which spares most runs with regions a further file.
	mostInlineBytes = 256 << 10
	// bufferBytes joins the planes of a small sensor into few writes.
	bufferBytes = 256 << 10
)

func hasExtension(path string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(path)))
}

func isHDF5(path string) bool { return hasExtension(path, ".h5", ".hdf5", ".nxs") }
func isTIFF(path string) bool { return hasExtension(path, ".tif", ".tiff") }
func isNpy(path string) bool  { return hasExtension(path, ".npy") }

// CheckName refuses a name that is not that of such a file, unless it is empty.
func CheckName(path string) error {
	if isHDF5(path) || isTIFF(path) {
		return nil
	} else if path != "" && !isNpy(path) {
		return output.WrongName(path, "a file of sums", ".npy", ".h5", ".tif")
	}
	return nil
}

// endingOf keeps the arrays of a TIFF apart from those of a .npy of the same name.
func endingOf(path, array string) string {
	if isNpy(path) {
		return "." + array + ".npy"
	}
	return filepath.Ext(path) + "." + array + ".npy"
}

// PathOf returns the name of the file with one of the further arrays of the file at path, which is no HDF5.
func PathOf(path, array string) string {
	return strings.TrimSuffix(path, filepath.Ext(path)) + endingOf(path, array)
}

// Companions returns the files that may come with the one at path, besides its JSON.
func Companions(path string) (paths []string) {
	for i := 0; path != "" && !isHDF5(path) && i < len(extras); i++ {
		paths = append(paths, PathOf(path, extras[i]))
	}
	return paths
}

// Writer writes one file.
type Writer struct {
	main, sidecar *output.File
	beside        []*output.File
	replaces      bool
}

// Create starts a file. Defer Close.
func Create(path string, p output.Policy) (_ *Writer, err error) {
	w := &Writer{replaces: p.Force}
	if err := CheckName(path); err != nil {
		return nil, err
	}
	if w.main, err = p.Create(path); err == nil && !isHDF5(path) {
		w.sidecar, err = w.main.Sidecar()
	} else if err == nil && w.main.Journal() != nil {
		w.main.ReserveEnd(1) // which stands in for the JSON when a stream takes its room
	}
	for _, companion := range Companions(path) {
		if err == nil && w.main.Journal() == nil { // a stream is never refused
			err = p.Check(companion)
		}
	}
	if err != nil {
		_ = w.Close()
		return nil, err
	}
	return w, nil
}

// Close discards the files unless they were committed.
func (w *Writer) Close() error {
	for _, f := range append(w.beside, w.main, w.sidecar) {
		f.Discard()
	}
	return nil
}

// Commit writes the files, and gives them their names.
func (w *Writer) Commit(ctx context.Context, c Contents) error {
	each, given := c.Each, c.Arrays
	c.Arrays = map[string]Stored{}
	maps.Copy(c.Arrays, given)
	c.Each = func(name string, take func([]byte) error) error {
		return each(name, func(piece []byte) error {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			return take(piece)
		})
	}
	return w.main.Journal().Attempt(func() (err error) {
		if w.sidecar == nil {
			err = w.writeHDF5(c)
		} else {
			err = w.writeWithSidecar(w.replacingPresent(c))
		}
		if err != nil {
			return err
		}
		return output.Commit(slices.DeleteFunc(append(slices.Clone(w.beside), w.sidecar, w.main), func(f *output.File) bool { return f == nil })...)
	})
}

func (w *Writer) writeHDF5(c Contents) (failure error) {
	var stacks []h5.Stack
	bytes := 0
	for _, name := range c.Names() {
		t, dims := c.LayoutOf(name)
		bytes += c.BytesOf(name)
		stacks = append(stacks, h5.Stack{Name: name, Type: t, Dims: dims, Write: func(to *bufio.Writer) {
			failure = cmp.Or(failure, c.Each(name, into(to)))
		}})
		if name != Data {
			c.Arrays[name] = Stored{}
		}
	}
	w.main.Expect(bytes)
	text, err := json.Marshal(c.Description)
	if w.main.ReleaseEnd(); err == nil {
		err = h5.WriteSums(w.main, stacks, c.Unit, c.List, text)
	}
	return cmp.Or(failure, err)
}

func into(w *bufio.Writer) func([]byte) error {
	return func(piece []byte) error {
		_, err := w.Write(piece)
		return err
	}
}

func (w *Writer) writeWithSidecar(c Contents) (err error) {
	if isTIFF(w.main.Path()) {
		err = w.writeTIFF(c)
	} else {
		err = writeNpy(w.main, c, Data)
	}
	for _, name := range c.Names()[1:] {
		if err == nil {
			c.Arrays[name], err = w.store(c, name)
		}
	}
	if err != nil {
		return err
	}
	return sidecar.Write(w.sidecar, c.Description, w.main)
}

func (w *Writer) store(c Contents, name string) (s Stored, err error) {
	if name != Present && c.BytesOf(name) <= mostInlineBytes {
		err := c.Each(name, func(piece []byte) error {
			s.Inline = append(s.Inline, piece...)
			return nil
		})
		return s, err
	}
	s.Ending = endingOf(w.main.Path(), name)
	file, err := w.main.Beside(s.Ending)
	if err != nil {
		return s, err
	}
	w.beside = append(w.beside, file)
	if err := writeNpy(file, c, name); err != nil {
		return s, err
	}
	seal, err := file.Seal(false)
	s.Seal = &seal
	return s, err
}

func writeNpy(file *output.File, c Contents, name string) error {
	file.Expect(c.BytesOf(name))
	to := bufio.NewWriterSize(file, bufferBytes)
	_, _ = to.Write(npy.Header(c.LayoutOf(name))) // the buffer keeps an error for Flush
	if err := c.Each(name, into(to)); err != nil {
		return err
	}
	return to.Flush()
}

func (w *Writer) writeTIFF(c Contents) error {
	t, dims := c.LayoutOf(Data)
	info := frame.Info{Shape: frame.Shape{Rows: dims[len(dims)-2], Cols: dims[len(dims)-1]}, Type: t}
	w.main.Expect(c.BytesOf(Data))
	pages, err := tiff.NewWriter(w.main, info.Shape, t, c.Len())
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", w.main.Path(), err)
	}
	pages.OneImage = !c.IsGrouped()
	err = c.Each(Data, func(planes []byte) error {
		return pages.Write(frame.Batch{Pixels: planes, Meta: make([]frame.Meta, len(planes)/info.FrameBytes())})
	})
	if err != nil {
		return err
	}
	return pages.Finish()
}

// replacingPresent adds that array if an earlier file has left its own, which would seem to be the new one's.
func (w *Writer) replacingPresent(c Contents) Contents {
	if _, err := os.Stat(PathOf(w.main.Path(), Present)); err != nil || !w.replaces || c.Has(Present) || c.NoImages {
		return c
	}
	each := c.Each
	c.Arrays[Present] = Stored{}
	c.Each = func(name string, take func([]byte) error) (err error) {
		if name != Present {
			return each(name, take)
		}
		plane := make([]uint32, c.Shape.Pixels())
		for g := 0; g < c.Len() && err == nil; g++ {
			for pixel := range plane {
				plane[pixel] = uint32(c.FramesOf(g))
			}
			for _, span := range c.Masked {
				clear(plane[span[0]:span[1]])
			}
			err = take(frame.Bytes(plane))
		}
		return err
	}
	return c
}
