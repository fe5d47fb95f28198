package sls

import (
	"image"
	"testing"

	"github.com/sluice-xray/sluice/frame"
)

func TestAStreamsGeometrySurvivesInItsDetails(t *testing.T) {
	half := frame.Shape{Rows: 256, Cols: 1024}
	moench := frame.Shape{Rows: 400, Cols: 400}
	for _, c := range []struct {
		detector frame.Detector
		options  Options
		want     frame.Geometry
	}{
		{frame.Jungfrau, Options{GapPixels: true}, frame.Geometry{Ports: frame.Shape{Rows: 4, Cols: 1}, Port: half, GapPixels: true}},
		{frame.Moench, Options{MapName: "moench03"}, frame.Geometry{Ports: frame.Shape{Rows: 1, Cols: 1}, Port: moench, PixelMap: "moench03"}},
	} {
		g := Geometry{Code: Code(c.detector), Bits: 16, Port: c.want.Port, Grid: image.Pt(1, c.want.Ports.Rows), Bytes: 2 * c.want.Port.Pixels()}
		info := must(NewAssembly("stream", g, c.options)).Info
		if stored := must(StoredGeometry(info.Details)); info.Geometry != c.want || stored != c.want {
			t.Errorf("got %+v, and %+v from the details, want %+v", info.Geometry, stored, c.want)
		}
	}
}
