package grouptable

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sluice-xray/sluice/group"
)

// shown returns the columns, and the values of the frames with these numbers, with quotes around texts.
func shown(text string, chosen []string, numbers ...uint64) (string, error) {
	table, err := Read("t.csv", strings.NewReader(text), chosen)
	if err != nil {
		return "", err
	}
	var columns, values []string
	for _, number := range numbers {
		s, err := group.NewSorter(group.Rule{Kind: group.Listed, Table: table}, group.Run{Frames: 1})
		if err != nil {
			return "", err
		}
		_, _ = s.SortNumber(0, number)
		list, _ := s.List()
		value := []byte("-")
		if columns = list.Columns; len(list.Groups) > 0 {
			if value, err = list.Groups[0].Value.MarshalJSON(); err != nil {
				return "", err
			}
		}
		values = append(values, string(value))
	}
	return strings.Join(columns, "|") + ": " + strings.Join(values, " "), nil
}

func TestATableReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "frame,delay\n1,-0.5\n2,1.25\n4,1200\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	for _, text := range []string{
		clean, wide, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), strings.TrimSpace(clean),
		"frame;delay\n1;-0,5\n2;1,25\n4;1200\n",
		"frame;delay\n1;-0.5\n2;1.25\n4;1200\n",
		"sep=;\nFrame No.;delay;;\n1;−0,50;;\n2;1,250;;\n;;;\n4;1.200,0;;\n",
		"frame;delay\n1;-0,5\n2;1,25\n4;1.200\n",
		"frame,delay\n1,-0.5\n2,1.25\n4,\"1,200\"\n",
		"frame,delay\n1,\"-0,5\"\n2,\"1,25\"\n4,1 200\n",
		"Delay scan, sample 7; 2026\n\n" + clean,
		",\nframe,delay\n\n1,-0.5\n,\n2,1.25\n  \n4,1200\n\n\n",
		"2026;Delay scan\nframe;delay\n;ps\n1;-0,5\n2;1,25\n3;\n4;1200\n",
		"Scan 3;\nshot;delay\n1;-0,5\n2;1,25\n4;1200\n",
		"\"frame\",\"delay\"\n\"1\",\"-0.5\"\n2 , 1.25 \n4,+1.2e3\n",
		"delay,frame_number\n1200,4\n1.25,2\n-0.5,1\n1.25,2\n",
		",frame,delay\n0,1,-0.5\n1,2,1.25\n2,4,1200.0\n",
		"# frame delay\n1.000000e+00 -5.000000e-01\n2.000000e+00   1.250000e+00\n# a pause\n4.000000e+00 1.200000e+03\n",
		"# frame,delay\n1.000,-0.500\n2.000,1.250\n4.000,1200.000\n",
		"frame,delay\n1,-0.5\n2,1.25\nframe,delay\n4,1200\n",
		"frame,delay,Remarks\n[#],[ps]\n1,-0.5,beam lost\n２,１.２５\n4,1200\n",
		"first frame,last frame,delay\n1,1,-0.5\n2,2,1.25\n4,9,1200\n",
	} {
		if got, err := shown(text, nil, 1, 2, 3, 4); got != "delay: -0.5 1.25 - 1200" {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		text, want string
		chosen     []string
	}{
		{"1,on\n1000,off\n", `value: "on" "off"`, nil},
		{"1;0,5\n1000;1,5\n", `value: 0.5 1.5`, nil},
		{"frame;v\n1;1,125\n1.000;2\n", `v: 1.125 2`, nil},
		{"frame;v\n1;1.125\n1000;2.250\n", `v: 1.125 2.25`, nil},
		{"frame,v\n1,1.125\n\"1,000\",2\n", `v: 1.125 2`, nil},
		{"frame,id\n1,18446744073709551615\n1000,1e400\n", `id: 18446744073709551615 "1e400"`, nil},
		{"frame,x,y,sample\n1,0,1,\"=A1, \"\"b\"\"\"\n1000,1,1\n", `x|y|sample: [0,1,"=A1, \"b\""] [1,1,""]`, nil},
		{"frame,x,y,note\n1,0,1,a\n1000,1,1,b\n", `y|x: [1,0] [1,1]`, []string{"Y", "x"}},
		{"frame,a;b\n1,c;d\n1000,nan\n", `a;b: "c;d" "nan"`, nil},
	} {
		if got, err := shown(c.text, c.chosen, 1, 1000); got != c.want {
			t.Errorf("%q gives %s, not %s: %v", c.text, got, c.want, err)
		}
	}
}

func TestBadTablesNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                        "no rows of a frame number and a value",
		"frame\n1\n2\n":                           "no rows of a frame number and a value",
		"frame,delay\n":                           "no rows of a frame number and a value",
		"frame,delay\n1,0,5\n":                    "line 2 has 3 columns, not 2; if it has decimal commas",
		"frame,delay\n1,0\n2.5,1\n":               `line 3 has "2.5" where a frame number belongs`,
		"frame,delay\n-1,0\n2,1\n":                `line 2 has "-1" where`,
		"frame,delay\n1,0\nTotal,0\n":             `line 3 has "Total" where`,
		"frame,delay\nNaN,0\n1,1\n":               `line 2 has "NaN" where`,
		"frame,delay\n1,\n2,\n":                   `none of its rows has a value under ["delay"]`,
		"frame,delay\n1,0\n1,1\n":                 "gives frame 1 two values",
		"frame;delay\n1;500\n2;1.000\n":           "line 3 has 1.000, which may have decimals or thousands",
		"frame,delay\n1,\"1,000\"\n2,5\n":         "line 2 has 1,000, which may have decimals or thousands",
		"start,end,delay\n0,10,1\n":               `name the columns "first" and "last"`,
		"first,last,delay\n9,1,1\n":               "runs backwards",
		"frame,delay\n1,\"on\n2,off\n":            "line 2 has a quotation mark that is not closed",
		"frame,delay (\xb5s)\n1,2\n":              "not text in UTF-8",
		"frame,v\n1," + strings.Repeat("a", 2000): "past the limit",
	} {
		if _, err := shown(text, nil); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "t.csv") {
			t.Errorf("%.40q gives %v", text, err)
		}
	}
}

func TestSplit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "10:30.csv")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{path: path + " []", path + ":x,t:s": path + " [x t:s]", "none:x": "none:x []"} {
		if file, columns := Split(name); fmt.Sprint(file, " ", columns) != want {
			t.Errorf("%s gives %s and %q", name, file, columns)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{"frame,delay\n1,0.5\n", "t;\nfirst;last;x\n1;2;1.000,5\n", "# frame v\n1.000 \"a\n", "1\t2\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := shown(text, nil, 0, 1, 2); err != nil && !strings.HasPrefix(err.Error(), "t.csv") {
			t.Errorf("the error %v does not name the file", err)
		}
	})
}
