package h5

import (
	"bufio"
	"encoding/binary"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/format/hdf5"
	"github.com/sluice-xray/sluice/internal/format/hdf5/compose"
)

const sumsFormat = "sums"

// Stack is a dataset of a file of sums.
type Stack struct {
	Name string // in the group of the plot
	Type frame.Type
	Dims []int
	// Write gives its values, in order.
	Write func(w *bufio.Writer)
}

// sumsDataset returns the path of a Stack.
func sumsDataset(name string) string { return plotGroup + "/" + name }

// WriteSums writes a NeXus file whose plot is the first stack, against the groups if they are numbers.
func WriteSums(file compose.Target, stacks []Stack, unit string, groups group.List, descriptionJSON []byte) error {
	if err := compose.Start(file); err != nil {
		return err
	}
	f, main := newFile(sumsFormat), stacks[0]
	addEntry(f, plotGroup, main.Name)
	for _, s := range stacks {
		f.Array(sumsDataset(s.Name), s.Type, s.Dims, s.Write)
	}
	if f.Attribute(sumsDataset(main.Name), "interpretation", "image"); unit != "" {
		f.Attribute(sumsDataset(main.Name), "units", unit)
	}
	axes := []string{"y", "x"}
	for i, axis := range axes {
		addSteps(f, sumsDataset(axis), main.Dims[len(main.Dims)-2+i], 0, 0.5, 1)
		f.Attribute(sumsDataset(axis), "units", "pixel")
	}
	if groups.IsGrouped() {
		axes = append([]string{addGroups(f, groups)}, axes...)
	}
	setAxes(f, plotGroup, axes...)
	f.Value(description, string(descriptionJSON))
	return f.Finish(file, compose.Head)
}

// mostGroupTexts is how many of the groups' values are kept as a dataset of texts. The description has them all.
const mostGroupTexts = 1 << 15

// addGroups returns the axis that the groups make. A user's names for the columns are only attributes.
func addGroups(f *compose.File, l group.List) (axis string) {
	f.Array(sumsDataset("group_frames"), frame.Int64, []int{len(l.Groups)}, func(w *bufio.Writer) {
		for _, g := range l.Groups {
			_, _ = w.Write(binary.LittleEndian.AppendUint64(w.AvailableBuffer(), uint64(g.Frames)))
		}
	})
	dims, hasText := []int{len(l.Groups), len(l.Columns)}, false
	for _, g := range l.Groups {
		for _, cell := range g.Value {
			hasText = hasText || !cell.IsNumber
		}
	}
	if axis = "."; len(l.Columns) == 1 {
		if dims = dims[:1]; !hasText {
			axis = "group"
		}
	}
	values := sumsDataset("group")
	f.Array(values, frame.Float64, dims, func(w *bufio.Writer) {
		for _, g := range l.Groups {
			for _, cell := range g.Value {
				_, _ = w.Write(binary.LittleEndian.AppendUint64(w.AvailableBuffer(), math.Float64bits(cell.Float())))
			}
		}
	})
	if f.Attribute(values, "columns", l.Columns); len(l.Columns) == 1 {
		f.Attribute(values, "long_name", l.Columns[0])
	}
	if hasText && len(l.Groups) <= mostGroupTexts {
		texts := make([]string, len(l.Groups))
		for i, g := range l.Groups {
			texts[i] = g.Value.String()
		}
		f.Value(sumsDataset("group_text"), texts)
	}
	return axis
}

// DescriptionOfSums returns the JSON that WriteSums was given, or nothing for another file.
func DescriptionOfSums(path string) ([]byte, error) {
	file, err := hdf5.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if own, err := isOwn(file, sumsFormat); !own {
		return nil, err
	}
	text, err := descriptionOf(file)
	return []byte(text), err
}

// ReadSums returns the values of a Stack, which must have that shape.
func ReadSums(path, name string, t frame.Type, dims []int) ([]byte, error) {
	file, err := hdf5.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	d, err := file.Dataset(sumsDataset(name))
	if err != nil {
		return nil, err
	} else if d.Type != t || !slices.Equal(d.Dims, dims) {
		return nil, corrupt(path, "%s is %v of %s, but its description has %v of %s", d.Name, d.Dims, d.Type, dims, t)
	}
	values := hostmem.Large[byte](dims[0] * d.RowBytes())
	if len(values) == 0 {
		return nil, nil
	}
	return values, d.Read(0, values, t)
}
