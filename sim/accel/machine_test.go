package accel

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-xray/sluice/internal/testenv"
)

// saved returns the path of a new file that holds text.
func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "saved")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// probe returns the times and warnings of a few runs that use the whole machine.
func probe(t *testing.T, m Machine) (results string) {
	outcomes := []Outcome{
		must(Gemm(t.Context(), m, GemmConfig{M: 96, K: 128, N: 96, Variant: "load_ref", PEs: 4})).Outcome,
		must(Gemm(t.Context(), m, GemmConfig{M: 96, K: 64, N: 96, Variant: "load_ref"})).Outcome,
		must(Gemm(t.Context(), m, GemmConfig{M: 96, K: 64, N: 96, Variant: "load_load", PEs: 3})).Outcome,
		must(AllReduce(t.Context(), m, AllReduceConfig{Bytes: 4096})).Outcome,
		must(Transfer(t.Context(), m, TransferConfig{To: "p1", Via: "queue", Bytes: 64, Messages: 20})).Outcome,
		must(Transfer(t.Context(), m, TransferConfig{To: m.peName(m.pes() - 1), Via: "dma", Bytes: 64})).Outcome,
	}
	for _, o := range outcomes {
		results += fmt.Sprint(o.Total, o.Warnings)
	}
	return results
}

func TestEveryKeyChangesSomeResult(t *testing.T) {
	needs := map[string]string{
		"hbm.interleave_bytes": "hbm.channels=2", "hbm.arbitration": "hbm.duplex=half",
		"sram.gbs": "queue.memory=sram", "sram.link_gbs": "queue.memory=sram", "sram.latency_ns": "queue.memory=sram",
		"routers.rows": "routers.link_latency_ns=1", "routers.cols": "routers.link_latency_ns=1",
		"queue.slots": "packages.link_latency_ns=50", "pe.fetch_store_ports": "pe.tcm_gbs=32",
	}
	for _, s := range new(DefaultMachine()).settings() {
		values := s.choices
		switch number, _ := s.value().(float64); {
		case values != nil:
		case number > 0:
			values = []string{s.text(), decimal(number / 16)}
		default:
			values = []string{s.text(), "5"}
			if s.key == "pe.read_ahead_tiles" {
				values[1] = "1"
			}
		}
		seen := map[string]string{}
		for _, value := range values {
			result := probe(t, machine(t, "cubes.rows=2 cubes.cols=2", needs[s.key], s.key+"="+value))
			if other, same := seen[result]; same {
				t.Errorf("%s gives the same results at %s and %s", s.key, other, value)
			}
			seen[result] = value
		}
	}
	m := DefaultMachine()
	plain := probe(t, m)
	for _, l := range []Link{{"p1", "p0", new(9.0), nil}, {"p0", "p1", nil, new(9.0)}, {"p3.c1", "p3.c2", new(9.0), nil}} {
		m.Links = []Link{l}
		if probe(t, m) == plain {
			t.Errorf("the link from %s to %s changes nothing", l.From, l.To)
		}
	}
}

// The JSON has every field of Machine, so a field without a setting fails here.
func TestMachinesSurviveYAMLAndJSON(t *testing.T) {
	rapid.Check(t, func(p *rapid.T) {
		m := drawMachine(p)
		if m.Packages.Cols > 1 {
			m.Links = []Link{{"p0", "p1", new(1.5), new(0.0)}}
		}
		for _, text := range []string{m.YAML(), string(must(json.MarshalIndent(m, "", "\t")))} {
			if read, err := ParseMachine("m.yaml", text); err != nil || !reflect.DeepEqual(read, m) {
				p.Fatalf("%v\n%s", err, text)
			}
		}
	})
}

func TestMachineFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "topology: mesh\nhbm:\n  channels: 2  # µ\n  latency_ns: 1500\n"
	want := machine(t, "topology=mesh hbm.channels=2 hbm.latency_ns=1500")
	for _, text := range []string{
		clean,
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		strings.TrimSpace(clean),
		strings.ReplaceAll(clean, "µ", "\xb5"),
		"---\n\n   topology   :   'Mesh'  \n\n   hbm: {channels: 2.0, latency_ns: 1.5e3}\n   sram:\n---\n",
		"topology: mesh\nhbm.channels: 02\nhbm.latency_ns: \"1500\"",
	} {
		if got, err := ReadMachine(saved(t, text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, %v", text, got.changes(), err)
		}
	}
}

func TestWrongMachineFiles(t *testing.T) {
	for text, want := range map[string]string{
		"hbm:\n  chanels: 2":                            `line 2: unknown key "hbm.chanels": hbm has channels, `,
		"\nnoc:\n  rows: 2":                             `line 2: unknown key "noc"`,
		"hbm:\nchannels: 2":                             `line 2: unknown key "channels"`,
		"hbm:\n  channels:2":                            "line 1: hbm takes no value of its own",
		"topology:ring":                                 "line 1: expected keys with values",
		"hbm:\n  channels:":                             `line 2: hbm.channels is ""`,
		"hbm:\n  channels: 1.5":                         "line 2: hbm.channels is \"1.5\", and must be a whole number from 1 to 64",
		"hbm:\n  latency_ns: 1,5":                       "with a point and no unit",
		"hbm:\n  link_gbs: nan":                         "line 2: hbm.link_gbs is",
		"topology: star":                                "must be one of ring, torus, mesh",
		"pe:\n  tile_m: 8\n  tile_m: 16":                "line 3: pe.tile_m was already set in line 2",
		"pe:\n  tile_m: 8\n    tile_k: 16":              "yaml: line 3: mapping values",
		"hbm:\n\tchannels: 2":                           "yaml: line 2: found character that cannot start any token",
		"hbm:\n\u00a0channels: 2":                       `line 2: unknown key "\u00a0channels"`,
		"hbm:\n  channels: [1, 2]":                      "line 2: hbm.channels takes one value; for a sweep",
		"fans: 3\nformat_version: 2":                    "line 2: format_version is \"2\"",
		"format_version: 2":                             "line 1: format_version is \"2\"",
		"\ncubes: {rows: 100, cols: 100}":               "line 2: 100×100 cubes are past the limit",
		"hbm:\n  arbitration: reads_first":              "line 2: hbm.arbitration cannot matter, since hbm.duplex is full",
		"hbm:\n  interleave_bytes: 64":                  "line 2: hbm.interleave_bytes cannot matter",
		"packages: {rows: 1, cols: 1}\ntopology: mesh":  "line 2: topology cannot matter",
		"links:\n- {from: p0, to: p4, gbs: 1}":          "line 2: no link joins p0 and p4",
		"links:\n- {from: p0.c0, to: p1.c1, gbs: 1}":    "line 2: no link joins",
		"links:\n- {from: p0, to: p9, gbs: 1}":          "line 2: the machine has no p9",
		"links:\n- {from: p0, to: p1}":                  "line 2: the link between p0 and p1 cannot matter",
		"links:\n- from: p0\n  to: p1\n  speed: 1":      `line 4: unknown key "speed"`,
		"links: [&l {from: p0, to: p1, gbs: 1},\n  *l]": "line 2: the link between p0 and p1 is listed twice",
		"hbm: &a {channels: *a}":                        "line 1: hbm.channels is",
	} {
		_, err := ParseMachine("m.yaml", text)
		testenv.WantError(t, err, "m.yaml: ", want)
	}
	_, err := ParseMachine("m.yaml", "\n")
	testenv.WantError(t, err, "m.yaml has no keys")
}

func FuzzParseMachine(f *testing.F) {
	f.Add(DefaultMachine().YAML() + "- {from: p0, to: p1, gbs: 3}")
	f.Fuzz(func(t *testing.T, text string) {
		if m, err := ParseMachine("m.yaml", text); err == nil && !reflect.DeepEqual(must(ParseMachine("m.yaml", m.YAML())), m) {
			t.Errorf("does not read back:\n%s", m.YAML())
		}
	})
}

func TestTextWithANULIsRefused(t *testing.T) {
	_, err := readText(saved(t, "a = 1\nb = 2\x00\nfail()\n"))
	testenv.WantError(t, err, "line 2 has a NUL")
}

// The package that embeds the examples imports this one.
var examples = os.DirFS("../../internal/sim/study/examples")

func example(name string) string { return string(must(fs.ReadFile(examples, name))) }

// machine is the default with KEY=VALUE settings.
func machine(t testing.TB, settings ...string) Machine {
	t.Helper()
	m := DefaultMachine()
	for _, setting := range strings.Fields(strings.Join(settings, " ")) {
		key, value, _ := strings.Cut(setting, "=")
		if err := m.Set(key, value); err != nil {
			t.Fatal(err)
		}
	}
	return m
}

// must is for calls that a test needs to succeed.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func gemm(t testing.TB, m, k, n int, variant string, settings ...string) *GemmResult {
	t.Helper()
	return must(Gemm(t.Context(), machine(t, settings...), GemmConfig{M: m, K: k, N: n, Variant: variant}))
}
