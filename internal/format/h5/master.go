package h5

import (
	"cmp"
	"fmt"
	"image"
	"math"
	"strings"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/format/hdf5"
	"github.com/sluice-xray/sluice/internal/format/sls"
)

const (
	masterGroup  = "/entry/instrument/detector"
	maxPorts     = 4096
	newestMaster = 7.0
)

// master is what a receiver's master file says. Whatever it lacks is zero.
type master struct {
	version       float64
	detector      frame.Detector
	geometry      image.Point     // in ports
	portSize      image.Point     // in pixels, before any cropping
	roi           image.Rectangle // empty without one
	bits          int
	oneGiga       bool
	discards      bool
	totalFrames   int
	framesInFile  int
	framesPerFile int
	adcOrder      bool
	details       map[string]any
}

// detailKeys names the master's values that go into Info.Details.
var detailKeys = map[string]string{
	"Timestamp": "timestamp", "Timing Mode": "timing_mode", "Exposure Time": "exposure", "Acquisition Period": "period",
	"Total Frames": "frames_requested", "Frame Discard Policy": "discard_policy", "Dynamic Range": "dynamic_range",
	"Scan Parameters": "scan_parameters",
}

func readMaster(path string) (master, error) {
	file, err := hdf5.Open(path)
	if err != nil {
		return master{}, err
	}
	defer file.Close()
	names, err := file.Walk(masterGroup)
	if err != nil {
		return master{}, err
	}
	values := map[string]any{}
	for _, name := range names {
		if values[name], err = file.Value(masterGroup + "/" + name); err != nil {
			return master{}, err
		}
	}
	m, err := parseMaster(values)
	if err != nil {
		return m, fmt.Errorf("%s: %w", path, err)
	}
	// Where a master has both, the second is the version of the JSON masters.
	for _, name := range []string{"version", "Version"} {
		value, err := file.Attribute("/", name)
		if err != nil {
			return m, err
		}
		version, _ := value.(float64)
		m.version = cmp.Or(m.version, version)
	}
	return m, nil
}

// parseMaster takes the values of the master's datasets; arrays are nil.
func parseMaster(values map[string]any) (master, error) {
	number := func(key string) int { n, _ := values[key].(int); return n }
	text := func(key string) string { s, _ := values[key].(string); return s }
	// Newer masters hold pairs as compounds.
	pair := func(compound, x, y string) image.Point {
		members, _ := values[compound].(map[string]int)
		return image.Pt(cmp.Or(members["x"], number(x)), cmp.Or(members["y"], number(y)))
	}
	m := master{
		detector:      frame.Detector(strings.ToLower(text("Detector Type"))),
		geometry:      pair("Geometry", "Geometry in x axis", "Geometry in y axis"),
		portSize:      pair("Pixels", "Number of pixels in x axis", "Number of pixels in y axis"),
		bits:          number("Dynamic Range"),
		oneGiga:       values["Ten Giga Enable"] == 0 || values["Ten Giga"] == 0,
		discards:      text("Frame Discard Policy") != "nodiscard",
		totalFrames:   number("Total Frames"),
		framesInFile:  number("Frames in File"),
		framesPerFile: cmp.Or(number("Maximum frames per file"), number("Max Frames Per File")),
		adcOrder:      values["Analog Samples"] != nil || values["ADC Mask"] != nil,
		details:       map[string]any{},
	}
	if strings.Contains(string(m.detector), string(frame.ChipTestBoard)) {
		m.detector = frame.ChipTestBoard
	}
	if scan := sls.DescribeScan(values["Scan Parameters"]); scan != nil {
		m.details["scan"] = scan
	}
	for key, detail := range detailKeys {
		switch value := values[key].(type) {
		case string:
			m.details[detail] = strings.TrimSpace(value)
		case int:
			m.details[detail] = value
		}
	}
	if g := m.geometry; g != (image.Point{}) && (g.X < 1 || g.Y < 1 || g.X > maxPorts/g.Y) {
		return m, fmt.Errorf("%w: a geometry of %v ports is empty or past the limit of %d", frame.ErrCorrupt, g, maxPorts)
	}
	if m.portSize != (image.Point{}) {
		if err := (frame.Shape{Rows: m.portSize.Y, Cols: m.portSize.X}).Check(); err != nil {
			return m, fmt.Errorf("%w: %w", frame.ErrCorrupt, err)
		}
	}

	bounds, ok := values["Receiver Rois"].(map[string]int)
	if _, listed := values["Receiver Rois"]; listed && !ok {
		return m, fmt.Errorf("the run has several ROIs: name one with %w, such as /entry/data/data_0", option.Named("dataset"))
	}
	if _, listed := values["receiver roi xmax"]; !ok && listed {
		bounds = map[string]int{}
		for _, key := range []string{"xmin", "xmax", "ymin", "ymax"} {
			bounds[key] = number("receiver roi " + key)
		}
	}
	unset := func(bound int) bool { return bound < 0 || bound >= math.MaxUint32 }
	if bounds != nil && !unset(bounds["xmax"]) {
		m.roi = image.Rectangle{image.Pt(bounds["xmin"], bounds["ymin"]), image.Pt(bounds["xmax"]+1, bounds["ymax"]+1)}
		if unset(bounds["ymax"]) { // Strip detectors have no rows.
			m.roi.Min.Y, m.roi.Max.Y = 0, m.geometry.Y*m.portSize.Y
		}
		whole := image.Rect(0, 0, m.geometry.X*m.portSize.X, m.geometry.Y*m.portSize.Y)
		if m.roi.Empty() || !m.roi.In(whole) {
			return m, fmt.Errorf("%w: the ROI %v is empty or outside the detector's %v pixels", frame.ErrCorrupt, m.roi, whole.Max)
		}
	}
	return m, nil
}

func (m *master) setup() sls.Setup {
	return sls.Setup{Detector: m.detector, Grid: m.geometry, Port: frame.Shape{Rows: m.portSize.Y, Cols: m.portSize.X}, ROI: m.roi}
}

// packing returns the bits in a packet, or 0 if that is not fixed, and in a
// pixel as it is sent.
func (m *master) packing() (packetBits, pixelBits int) {
	switch {
	case m.detector == frame.Moench:
		return 8 * 6400, 16
	case m.detector == frame.Jungfrau:
		return 8 * 8192, 16
	case m.detector != frame.Eiger || m.bits < 4 || m.bits > 32:
		return 0, 0
	case m.oneGiga:
		return 8 * 1024, m.bits
	default:
		return 8 * 4096, m.bits
	}
}
