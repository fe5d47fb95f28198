package live

import (
	"encoding/json"
	"image"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/sls"
)

const awkward = "{\n\"addJsonHeader\": {\"data\":\"0\", \"a\":\"}\\\",[\" } , \"data\" : true,\"progress\":3.3e1, \"shape\":[ 8 ,4 ]," +
	`"frameNumber":18446744073709551615, "bitmode":16, "list":[[1,2],{}], "fname":"C:\\"}` + "\n\x00"

func TestHeaderSurvivesWritingAndParsing(t *testing.T) {
	want := header{Geometry: sls.Geometry{Code: 1, Bits: 12, Port: frame.Shape{Rows: 256, Cols: 512}, Grid: image.Pt(1, 2), Quad: true, Bytes: 9},
		version: 5, data: true, number: 1 << 40, index: 3, fileIndex: 4, row: 1, column: 2, packets: 63, progress: 50, name: []byte(`"a,b"`)}
	var got header
	err := got.parse(want.appendTo(nil))
	got.checked = nil
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, error %v", got, err)
	}
}

func TestHeaderTakesAnyLayoutAndIgnoresNestedKeys(t *testing.T) {
	var h header
	if err := h.parse([]byte(awkward)); err != nil || !h.data || h.number != 1<<64-1 || h.Port != (frame.Shape{Rows: 4, Cols: 8}) || string(h.name) != `"C:\\"` {
		t.Errorf("got %+v, error %v", h, err)
	}
}

func TestBadHeaderNamesItsFault(t *testing.T) {
	for text, want := range map[string]string{
		"": "not a JSON object", "[1]": "not a JSON object", `{"data":1`: "not a JSON object", "{}": `no "data"`, `{"data":1}`: `no "frameNumber"`,
		`{"data":"1"}`: `"data"`, `{"shape":[1]}`: `"shape"`, `{"shape":[1,2,3]}`: `"shape"`, `{"size":-1}`: `"size"`,
		`{"data":1,"frameNumber":1,"bitmode":7}`: "not 7", `{"data":1,"frameNumber":1,"bitmode":8,"shape":[99999,99999]}`: "limit",
		`{"data":1,"frameNumber":1,"detshape":[64,64]}`: "1024 ports",
	} {
		if err := new(header).parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestDamageIsSeenAfterAGoodHeader(t *testing.T) {
	var h header
	for at := range len(awkward) {
		for _, damage := range []byte(`7"{]\,`) {
			text := []byte(awkward)
			text[at] = damage
			if err := h.parse([]byte(awkward)); err != nil {
				t.Fatal(err)
			}
			if got, want := h.parse(text), new(header).parse(text); (got == nil) != (want == nil) {
				t.Errorf("%q: got %v, want %v", text, got, want)
			}
		}
	}
}

func FuzzHeaderAgreesWithEncodingJSON(f *testing.F) {
	f.Add([]byte(awkward))
	f.Add(new(header).appendTo(nil))
	f.Fuzz(func(t *testing.T, text []byte) {
		var h header
		var keys map[string]json.RawMessage
		var number uint64
		if h.parse(text) != nil || !h.data || strings.Contains(string(text), `\u`) || json.Unmarshal(text, &keys) != nil {
			return
		}
		if err := json.Unmarshal(keys["frameNumber"], &number); err != nil || number != h.number {
			t.Errorf("got %d, want %d; error %v", h.number, number, err)
		}
	})
}
