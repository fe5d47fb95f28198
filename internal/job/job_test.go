package job

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

// Python finds an option by its JSON key, and messages name it by its flag.
func TestEachOptionHasTheKeyOfItsFlag(t *testing.T) {
	for _, e := range Table {
		var keys map[string]any
		if text, err := json.Marshal(e.New()); err != nil || json.Unmarshal(text, &keys) != nil {
			t.Fatalf("%s: %s, %v", e.Name, text, err)
		}
		model := kong.Must(e.New(), kong.NoDefaultHelp()).Model
		for _, flag := range model.Flags {
			if _, ok := keys[strings.ReplaceAll(flag.Name, "-", "_")]; !ok {
				t.Errorf("the option %s of %s has no JSON key of its name", flag.Name, e.Name)
			}
		}
		if options := len(model.Flags) + len(model.Positional); len(keys) != options {
			t.Errorf("%s has %d options, but the keys %v", e.Name, options, slices.Sorted(maps.Keys(keys)))
		}
	}
}

func TestSettingsHoldWhatChangesTheResult(t *testing.T) {
	for line, want := range map[string]string{
		"filter a -o b --chain blur --threads 3 --device cpu --force": `{"chain":"blur","join":"number"}`,
		"filter a -o b --chain blur --scale 0:9 --gap-pixels":         `{"chain":"blur","gap_pixels":true,"join":"number","scale":"0:9"}`,
		"hist a -o b --range 1:5 --gate 0 --dark d":                   `{"bins":1000,"gate":0,"join":"number","range":"1:5"}`,
		"energy a -o b --gain g --photon-energy 8 --hg0":              `{"hg0":true,"join":"number","photon_energy":8,"threshold":"auto"}`,
		"energy a -o b --gain g --threshold track":                    `{"join":"number"}`,
		"events a -o b": `{"join":"number","neighbours":8,"threshold":"auto"}`,
	} {
		args := strings.Fields(line)
		entry, _ := Named(args[0])
		stage := entry.New().(Stage)
		if _, err := kong.Must(stage).Parse(args[1:]); err != nil {
			t.Fatal(err)
		}
		if got, _ := json.Marshal(Settings(stage)); string(got) != want {
			t.Errorf("%s has the settings %s, want %s", line, got, want)
		}
	}
}
