package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/seriescsv"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/internal/format/sumfile"
	"github.com/sluice-xray/sluice/pedestal"
)

// input is a file, and what makes its section.
type input struct {
	path string
	// Lower turns are read first, so that darks are known as such by the time that
	// they come up as plain frames.
	turn int
	add  func(b *builder, path string) error
}

func classify(paths []string) ([]input, error) {
	var inputs []input
	for _, path := range paths {
		// A shell pattern also names the JSON beside each file.
		if described := strings.TrimSuffix(path, output.Sidecar("")); isFile(described) {
			path = described
		}
		in, err := inputOf(path)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, in)
	}
	slices.SortStableFunc(inputs, func(a, b input) int { return cmp.Compare(a.turn, b.turn) })
	return inputs, nil
}

func inputOf(path string) (input, error) {
	skip := func(why string) (input, error) {
		return input{path, 4, func(b *builder, path string) error {
			b.skipped = append(b.skipped, fmt.Sprintf("%s is not shown: %s", path, why))
			return nil
		}}, nil
	}
	if stat, err := os.Stat(path); err == nil && stat.IsDir() {
		return skip("it is a folder; name its files, as in FOLDER/*")
	}
	start, err := startOf(path)
	if err != nil {
		return input{}, err
	}
	holds := func(key string) bool {
		return bytes.HasPrefix(start, []byte("{")) && bytes.Contains(start, []byte(key))
	}
	if holds(`"traceEvents"`) || holds(`"displayTimeUnit"`) { // a trace may have any name
		return input{path, 3, (*builder).addTrace}, nil
	}
	name, text, err := sidecar.Read(path)
	if err != nil {
		return input{}, err
	}
	beside, err := sidecar.ParseHeader(name, text)
	add := map[string]func(*builder, string) error{imageKind: (*builder).addImage, fitsKind: (*builder).addFits,
		seriescsv.Kind: (*builder).addSeries, profileKind: (*builder).addProfile}[beside.Kind]
	switch {
	case err != nil || add != nil:
		return input{path, 0, add}, err
	case holds(`"format_version"`) && curveKind.Match(start):
		return input{path, 0, (*builder).addCurve}, nil
	case holds(`"format_version"`):
		return skip("it holds tables or a description, with nothing to draw")
	case extension(path) == ".png" || extension(path) == ".html":
		return skip("it is a finished picture or page")
	case (extension(path) == ".csv" || extension(path) == ".tsv") && beside.Kind == "":
		return skip("it is a table without the JSON of a series or a profile")
	case sumfile.Is(path):
		return input{path, 0, (*builder).addSums}, nil
	}
	switch kind, err := format.KindOf(path); {
	case err != nil:
		return input{}, err
	case kind == format.Pedestal:
		return input{path, 1, (*builder).addPedestal}, nil
	case kind == format.Histogram:
		return input{path, 1, (*builder).addHistogram}, nil
	case kind == format.Photons:
		return input{path, 0, (*builder).addPhotonList}, nil
	case kind == format.Frames && extension(path) == ".json": // a run's master, before its data files
		return input{path, 1, (*builder).addFrames}, nil
	case kind == format.Frames:
		return input{path, 2, (*builder).addFrames}, nil
	}
	// What is not a structured array at all is left to the reader of clusters.
	if list, err := npy.OpenTable(path); err == nil {
		defer list.Close()
		if list.Column("energy").Type != "" && list.Column("data").Type == "" {
			return input{path, 0, (*builder).addEvents}, nil
		} else if list.Column("data").Type == "" {
			return skip("its fields (" + clipped(list.Names()) + ") are not those of clusters, events or photons")
		}
	}
	return input{path, 0, (*builder).addClusters}, nil
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// The kinds of JSON that package format does not read back.
const (
	imageKind   = "image"
	eventsKind  = "events"
	fitsKind    = "fits"
	profileKind = "profile"
)

var curveKind = regexp.MustCompile(`"kind":\s*"curve"`)

// description is what the page takes from the JSON beside a file.
type description struct {
	sidecar.Header
	frame.Shape
	format.ImageGroups
	Settings    json.RawMessage       `json:"settings"`
	Summary     json.RawMessage       `json:"summary"`
	White       []float64             `json:"white"`
	Corrections *pedestal.Corrections `json:"corrections"` // of a histogram
}

// readDescription returns the zero description unless the file is of that kind.
func readDescription(path, kind string) (d description, err error) {
	_, _, err = sidecar.Load(path, kind, sidecar.Whole, &d)
	return d, err
}

func startOf(path string) ([]byte, error) {
	if stat, err := os.Stat(path); err != nil {
		return nil, err
	} else if !stat.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 256))
}

func isFile(path string) bool {
	stat, err := os.Stat(path)
	return err == nil && stat.Mode().IsRegular()
}

// identity is the same for all spellings of a path.
func identity(path string) string {
	full, _ := filepath.Abs(path)
	target, _ := filepath.EvalSymlinks(full)
	return cmp.Or(target, full)
}

// locate finds a file that the JSON of another names. A relative name is as the
// user typed it, in a folder that the JSON does not give.
func locate(name, namedBy string) (string, error) {
	for _, path := range []string{name, filepath.Join(filepath.Dir(namedBy), name), filepath.Join(filepath.Dir(namedBy), filepath.Base(name))} {
		if isFile(format.FileOf(path)) || format.FindsFrames(path) {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is neither there nor beside %s", name, namedBy)
}
