package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/profile"
)

func smallProfile() *profile.Profile {
	return &profile.Profile{
		Of: profile.Line, Bins: profile.Bins{First: 1, Width: 0.5, Count: 2}, Dispersion: 2,
		Curve:      profile.Curve{Sensor: frame.Shape{Rows: 4, Cols: 4}, Along: "x", Coefficients: []float64{1.25, 0.1}, Sigma: 0.1},
		Projection: profile.Projection{Raw: []float64{4, 9}, Counts: []float64{8, 9}, Errors: []float64{4, 3}},
		List: group.List{By: "table", Columns: []string{"=name", "counts"}, Groups: []group.Group{
			{Value: group.Value{{Text: "@a,b"}, group.Number(-1)}}, {Value: group.Value{{Text: "c"}, group.Number(2)}}}},
		PerGroup: []profile.Projection{
			{Raw: []float64{4, 0}, Counts: []float64{8, 0}, Errors: []float64{4, 1}}, {Raw: []float64{0, 9}, Counts: []float64{0, 9}, Errors: []float64{2, 3}}},
	}
}

func TestAProfileIsAPlainTableThatReadsBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "profile.csv")
	w, err := CreateProfile(path, CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if err := w.Commit(smallProfile(), nil); err != nil {
		t.Fatal(err)
	}
	const want = `'=name,group_counts,position,counts,error,photons,energy_loss
"'@a,b",-1,1.25,8,4,4,0
"'@a,b",-1,1.75,0,1,0,1
c,2,1.25,0,2,0,0
c,2,1.75,9,3,9,1
`
	if text, _ := os.ReadFile(path); string(text) != want {
		t.Errorf("the table is\n%s", text)
	}
	if read, _, err := ReadProfile(path); err != nil || !reflect.DeepEqual(read, smallProfile()) {
		t.Errorf("it reads as %+v, %v", read, err)
	}
	if err := os.WriteFile(path, []byte(want[:len(want)-20]), 0o666); err != nil {
		t.Fatal(err)
	}
	if _, _, err := ReadProfile(path); !errors.Is(err, frame.ErrCorrupt) {
		t.Errorf("a table that was cut short gives %v", err)
	}
}

func FuzzProfile(f *testing.F) {
	var table bytes.Buffer
	description, err := json.Marshal(smallProfile())
	if err := errors.Join(err, writeProfileTable(&table, smallProfile())); err != nil {
		f.Fatal(err)
	}
	f.Add(append([]byte(`{"kind":"curve","format_version":1,`), description[1:]...), table.Bytes())
	f.Fuzz(func(t *testing.T, description, table []byte) {
		if c, err := parseCurve("curve", description); err == nil && c.Check() != nil {
			t.Errorf("%+v passed", c)
		}
		var p profile.Profile
		if json.Unmarshal(description, &p) == nil && checkProfile(&p) == nil && readProfileTable(bytes.NewReader(table), &p) == nil && len(p.Counts) != p.Bins.Count {
			t.Errorf("%d counts in %d bins", len(p.Counts), p.Bins.Count)
		}
	})
}
