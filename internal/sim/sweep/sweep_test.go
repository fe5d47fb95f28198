package sweep

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestMapKeepsOrderAndTheEarliestError(t *testing.T) {
	square := func(_ context.Context, n int) (int, error) {
		if n < 0 {
			return 0, fmt.Errorf("%d is negative", n)
		}
		return n * n, nil
	}
	if got, err := Map(t.Context(), []int{1, 2, 3, 4, 5}, square); err != nil || !slices.Equal(got, []int{1, 4, 9, 16, 25}) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := Map(t.Context(), []int{1, -2, -3, -4}, square); fmt.Sprint(err) != "-2 is negative" {
		t.Errorf("got %v", err)
	}
}

func TestTableForms(t *testing.T) {
	type busy struct {
		Read float64 `json:"read"`
	}
	type row struct {
		busy
		Name    string   `json:"name"`
		Formula *float64 `json:"formula,omitempty"`
		Share   busy     `json:"share"`
		List    []int    `json:"list,omitempty"`
		Hidden  int      `json:"-"`
	}
	table := NewTable([]*row{{busy: busy{-1.23456}, Name: "=a,b", List: []int{1}}, {Name: "c", Formula: new(1e7), Share: busy{0.5}}})
	var text strings.Builder
	if err := table.WriteCSV(&text); err != nil {
		t.Fatal(err)
	}
	table.WriteText(&text, "formula", "read")
	if err := json.NewEncoder(&text).Encode(table); err != nil {
		t.Fatal(err)
	}
	const want = `read,name,formula,share_read
-1.23456,"'=a,b",,0
0,c,10000000,0.5
formula   read
-         -1.235
10000000  0
{"format_version":1,"rows":[{"read":-1.23456,"name":"=a,b","share":{"read":0},"list":[1]},{"read":0,"name":"c","formula":10000000,"share":{"read":0.5}}]}
`
	if text.String() != want {
		t.Errorf("got\n%s", &text)
	}
}
