package format

import (
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/h5"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/npz"
	"github.com/sluice-xray/sluice/internal/format/sls"
	"github.com/sluice-xray/sluice/internal/format/textarray"
	"github.com/sluice-xray/sluice/pedestal"
)

// role is what an array with a value for each pixel is for.
type role struct {
	what   string
	names  *regexp.Regexp // of the datasets that hold one
	shapes string         // for a message
}

const constantShapes = "(rows, columns), (stages, rows, columns), (16 cells, rows, columns) or (cells, stages, rows, columns), with 1, 3, 4 or 6 stages"

var (
	noiseRole    = &role{"a noise map", regexp.MustCompile(`(?i)noise|rms|sigma|std`), "(rows, columns)"}
	maskRole     = &role{"a mask", regexp.MustCompile(`(?i)mask|bad`), "(rows, columns)"}
	labelsRole   = &role{"a map of labels", regexp.MustCompile(`(?i)label|region|^rois?$|^rings?$`), "(rows, columns)"}
	pedestalRole = &role{"a pedestal", regexp.MustCompile(`(?i)pede|^ped$|offset|mean`), constantShapes}
	gainRole     = &role{"a gain map", regexp.MustCompile(`(?i)gain`), constantShapes}
)

// maxPlanes is six gain stages for each storage cell.
const maxPlanes = 6 * pedestal.MaxCells

// array is a whole array of numbers.
type array struct {
	dims   []int
	values []float64
}

// plane returns the shape of the last two axes.
func (a array) plane() frame.Shape {
	return frame.Shape{Rows: a.dims[len(a.dims)-2], Cols: a.dims[len(a.dims)-1]}
}

// arrayFile is a file of masks or constants. HDF5 and .npz files hold several arrays, by name.
type arrayFile struct {
	name, path, dataset string
	format              fileFormat
	arrays              map[string][]int // the shapes of those with rows and columns
}

func openArrays(name string) (*arrayFile, error) {
	f := &arrayFile{name: name}
	f.path, f.dataset = splitDataset(name)
	if stat, err := os.Stat(f.path); err != nil {
		return nil, err
	} else if f.format = formatOfFile(f.path); f.format.refusal != nil {
		return nil, f.format.refusal
	} else if !stat.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: it is a folder or a stream, not a file", name)
	}
	var err error
	switch {
	case f.format.name == formatHDF5:
		if f.arrays, err = h5.Datasets(f.path); f.dataset != "" {
			f.dataset = path.Join("/", f.dataset)
		}
	case f.format.name == formatNpz:
		var entries []npz.Entry
		entries, err = npz.List(f.path)
		f.arrays, f.dataset = map[string][]int{}, strings.TrimSuffix(strings.TrimPrefix(f.dataset, "/"), ".npy")
		for _, e := range entries {
			f.arrays[e.Name] = e.Shape
		}
	case f.dataset != "":
		err = fmt.Errorf("%s: only HDF5 and .npz files have datasets", name)
	}
	maps.DeleteFunc(f.arrays, func(_ string, dims []int) bool { return len(dims) < 2 })
	return f, err
}

// roleOf goes by a dataset's name. SwissFEL calls its pedestals gains.
func (f *arrayFile) roleOf(dataset string) *role {
	if path.Base(dataset) == "gains" && (f.arrays[dataset+"RMS"] != nil || strings.HasSuffix(f.path, ".res.h5")) {
		return pedestalRole
	}
	for _, r := range []*role{noiseRole, maskRole, pedestalRole, gainRole, labelsRole} {
		if r.names.MatchString(nameOf(dataset)) {
			return r
		}
	}
	return nil
}

// named returns the datasets whose names say that they have a role.
func (f *arrayFile) named(r *role) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.arrays)), func(dataset string) bool { return f.roleOf(dataset) != r })
}

// choose settles the dataset, in a file that has such.
func (f *arrayFile) choose(r *role) error {
	if f.arrays == nil {
		return nil
	}
	if f.dataset != "" {
		if r == gainRole && path.Base(f.dataset) == "gains" && f.roleOf(f.dataset) == pedestalRole {
			return f.wrongRole(f.dataset, r)
		}
		return nil
	}
	fitting := f.named(r)
	if len(fitting) == 0 {
		for _, other := range []*role{pedestalRole, gainRole} {
			if found := f.named(other); len(found) > 0 {
				return f.wrongRole(found[0], r)
			}
		}
		fitting = slices.DeleteFunc(f.named(nil), func(dataset string) bool {
			return len(f.arrays) > 1 && !slices.Contains([]string{"/entry/data/data", "/data", "data"}, dataset)
		})
	}
	if len(fitting) == 1 {
		f.dataset = fitting[0]
		return nil
	}
	var entries []npz.Entry
	for _, dataset := range slices.Sorted(maps.Keys(f.arrays)) {
		entries = append(entries, npz.Entry{Name: dataset, Shape: f.arrays[dataset]})
	}
	return fmt.Errorf("%s does not say which of its arrays is %s; it has %s; name one, as in %s:DATASET", f.path, r.what, npz.Describe(entries), f.path)
}

func (f *arrayFile) wrongRole(dataset string, wanted *role) error {
	held := f.roleOf(dataset)
	return fmt.Errorf("%s holds %s in %s, not %s; give it as %w", f.path, held.what, dataset, wanted.what,
		option.Named(map[*role]string{pedestalRole: "pedestal", gainRole: "gain"}[held]))
}

func (f *arrayFile) isText() bool {
	return (f.format.name == "" || f.format.name == formatDat) && !sls.IsRunFile(f.path) && textarray.IsText(f.path)
}

// read returns the array that has a role, with at least two axes and no empty one.
func (f *arrayFile) read(r *role) (a array, err error) {
	if err := f.choose(r); err != nil {
		return a, err
	}
	switch {
	case f.arrays != nil:
		a, err = f.readDataset(f.dataset, r)
	case f.isText():
		var shape frame.Shape
		shape, a.values, err = textarray.Read(f.path)
		a.dims = []int{shape.Rows, shape.Cols}
	case sls.IsRunFile(f.path):
		err = r.advise(fmt.Errorf("%s is not %s, but a run of frames", f.name, r.what))
	case f.format.openFrames == nil:
		err = fmt.Errorf("%s: %s is read from a .npy, .npz, HDF5 or TIFF file, or from text, and this is none of them", f.name, r.what)
	default:
		a, err = f.readStack(r)
	}
	if err == nil && (len(a.dims) < 2 || len(a.values) == 0) {
		err = f.wrongShape(a.dims, r)
	}
	if err != nil {
		return a, err
	}
	return a.withPixelsLast(), nil
}

// advise completes an error about a file that may hold frames.
func (r *role) advise(err error) error {
	if r == pedestalRole {
		return fmt.Errorf("%w; sluice pedestal makes one, or for dark frames give %w", err, option.Named("dark"))
	}
	return err
}

func (f *arrayFile) wrongShape(dims []int, r *role) error {
	return r.advise(fmt.Errorf("%s: its shape is %v, but %s is %s", f.name, dims, r.what, r.shapes))
}

func (f *arrayFile) readDataset(dataset string, r *role) (a array, err error) {
	if dims := f.arrays[dataset]; dims != nil && !hasPixelsFirst(dims) {
		planes := 1.0
		for _, length := range dims[:len(dims)-2] {
			planes *= float64(length)
		}
		if planes > maxPlanes {
			return a, f.wrongShape(dims, r)
		}
	}
	if f.format.name == formatHDF5 {
		a.dims, a.values, err = h5.ReadArray(f.path, dataset)
		return a, err
	}
	return widened(npz.ReadArray(f.path, dataset))
}

// readStack looks at the shape first, since the file may be a long run.
func (f *arrayFile) readStack(r *role) (array, error) {
	if kind, err := KindOf(f.path); err != nil {
		return array{}, err
	} else if kind != Frames {
		return array{}, fmt.Errorf("%s is a %s, not %s", f.name, kindInWords(kind), r.what)
	}
	src, err := f.format.openFrames(f.path, FrameOptions{})
	if err != nil {
		return array{}, err
	}
	defer src.Close()
	info := src.Info()
	dims := []int{info.Frames, info.Shape.Rows, info.Shape.Cols}
	if mayHavePixelsFirst := f.format.name == formatNpy && info.Frames == sls.ModuleShape.Pixels() && info.Shape.Pixels() <= maxPlanes; info.Frames > maxPlanes && !mayHavePixelsFirst {
		return array{}, f.wrongShape(dims, r)
	} else if f.format.name == formatNpy {
		return widened(npy.ReadArray(f.path))
	}
	batch := frame.NewBatch(info, info.Frames)
	return widened(npy.Array{Shape: dims, Type: info.Type, Data: batch.Pixels}, src.Read(0, batch))
}

func kindInWords(kind Kind) string {
	if kind == Pedestal || kind == Histogram {
		return string(kind)
	}
	return "list of " + string(kind)
}

func widened(a npy.Array, err error) (array, error) {
	switch {
	case err != nil:
		return array{}, err
	case a.Type == frame.Float64: // a copy would take longer than the reading
		return array{a.Shape, unsafeslice.As[float64](a.Data)}, nil
	}
	return array{a.Shape, a.Float64s()}, nil
}
