package seriescsv

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/format/output"
)

var (
	sample = Table{
		Description: Description{Points: 2, Layout: Layout{Regions: []Region{{Number: 7}}, List: group.List{
			By: "table", Columns: []string{"Value", "group_value", "=x"},
			Groups: []group.Group{{Value: group.Value{group.Number(-1.5), {Text: "a,b"}, {Text: "@on"}}}, {Value: group.Value{group.Number(2), {}, {Text: "off"}}}},
		}}},
		Points: []Point{{5, 100, 3}, {0, NoTimestamp, 0}},
		Cells:  []Cell{{1<<52 + 1, 0.5, 4, 0.75, 1e-7, math.NaN(), 2}, {math.NaN(), math.NaN(), 0, 0, math.NaN(), math.NaN(), 0}},
	}
	sampleText = `group_group_Value,group_value,'=x,frame,timestamp,frames,region,value,error,pixels,present,per_pixel,per_pixel_error,saturated
-1.5,"a,b",'@on,5,100,3,7,4503599627370497,0.5,4,0.75,1e-07,,2
2,,off,,,0,7,,,0,0,,,0
`
)

func TestASeriesKeepsItsDigitsAndItsTexts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s.csv")
	w, err := Create(path, output.Policy{})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	w.Begin(sample.Layout, nil)
	if err := w.Write(sample.Points, sample.Cells); err != nil {
		t.Fatal(err)
	}
	if w.Write(sample.Points[:1], sample.Cells[:1]) == nil {
		t.Error("it took more points than it has groups")
	}
	if err := w.Commit(nil, nil); err != nil {
		t.Fatal(err)
	}
	if text, _ := os.ReadFile(path); string(text) != sampleText {
		t.Errorf("got\n%s", text)
	}
	read, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprint(read.Points, read.Cells, read.List), fmt.Sprint(sample.Points, sample.Cells, sample.List); got != want {
		t.Errorf("read %s, not %s", got, want)
	}
}

func FuzzRows(f *testing.F) {
	f.Add([]byte(sampleText))
	f.Fuzz(func(t *testing.T, text []byte) {
		err := sample.visit("s.csv", bytes.NewReader(text), func(int, int, Point, Cell) error { return nil })
		if err == nil && bytes.Count(text, []byte("\n")) < len(sample.Cells) {
			t.Error("it read more rows than there are")
		}
	})
}
