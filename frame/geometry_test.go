package frame_test

import (
	"image"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/frame"
)

func TestCheckSamePixels(t *testing.T) {
	geometry := func(roiStart int, pixelMap string, crc uint32) frame.Geometry {
		g := frame.Geometry{Ports: frame.Shape{Rows: 1, Cols: 1}, Port: frame.Shape{Rows: 8, Cols: 8}, PixelMap: pixelMap, PixelMapCRC: crc}
		if roiStart != 0 {
			g.ROI = image.Rect(roiStart, 0, roiStart+4, 4)
		}
		return g
	}
	for name, c := range map[string]struct {
		format      string
		data, darks frame.Geometry
		want        string
	}{
		"no geometry":                {"raw", geometry(1, "a", 1), frame.Geometry{}, ""},
		"another ROI":                {"raw", geometry(1, "", 0), geometry(2, "", 0), "ROIs"},
		"a map and none":             {"raw", geometry(0, "", 0), geometry(0, "a", 1), "pixel maps"},
		"a renamed map":              {"raw", geometry(0, "a", 1), geometry(0, "b", 1), ""},
		"a changed map":              {"raw", geometry(0, "a", 1), geometry(0, "a", 2), "pixel maps"},
		"one name, and no checksum":  {"raw", geometry(0, "a", 1), geometry(0, "maps/a", 0), ""},
		"two names, and no checksum": {"raw", geometry(0, "a", 1), geometry(0, "b", 0), "pixel maps"},
		"a replay":                   {"stream", geometry(0, "", 0), geometry(1, "a", 1), ""},
		"a stream with another map":  {"stream", geometry(0, "a", 1), geometry(0, "b", 2), "pixel maps"},
	} {
		err := frame.Info{Format: c.format, Geometry: c.data}.CheckSamePixels(frame.Info{Geometry: c.darks})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), "different "+c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
