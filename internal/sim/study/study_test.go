package study

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/sim/accel"
)

func plan(sweep Planner, settings string) (*Plan, error) {
	keys, err := Keys(strings.Fields(settings))
	if err != nil {
		return nil, err
	}
	return sweep.Plan(accel.DefaultMachine(), keys)
}

func run(t *testing.T, sweep Planner, settings string) *Results {
	t.Helper()
	p, err := plan(sweep, settings)
	if err != nil {
		t.Fatal(err)
	}
	r, err := p.Run(t.Context(), true)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

var (
	oneGemm     = Gemm{Shapes: []string{"64x64x64"}, Variants: []string{"ref_ref"}}
	oneTransfer = Transfer{To: []string{"p1"}, Bytes: []int{64}}
	oneReduce   = AllReduce{Bytes: []int{64}}
)

func TestSettingsThatCannotMatterAreRefused(t *testing.T) {
	for _, c := range []struct {
		sweep          Planner
		settings, want string
	}{
		{oneGemm, "queue.slots=2", "queue.slots cannot matter to this product"},
		{oneGemm, "pe.load=streamed", "pe.load cannot matter to this product"},
		{oneGemm, "hbm.arbitration=reads_first,writes_first", "hbm.arbitration cannot matter, since hbm.duplex is full"},
		{oneTransfer, "sram.gbs=1", "sram.gbs cannot matter to this transfer"},
		{oneTransfer, "queue.slots=1", "queue.slots cannot matter to this transfer"},
		{Transfer{Via: []string{"dma"}, Memories: memories}, "", "queue.memory cannot matter to this transfer"},
		{oneReduce, "pe.tile_m=8", "pe.tile_m cannot matter to this all-reduce"},
		{AllReduce{Memories: memories}, "queue.memory=hbm", "memory is given twice"},
		{Script{}, "sram.gbs=1", "sram.gbs cannot matter to this script"},
		{Gemm{Split: true}, "", "--split cannot matter"},
		{Gemm{PEs: slices.Repeat([]int{1}, 500)}, "", "past the limit of 10000 runs"},
	} {
		_, err := plan(c.sweep, c.settings)
		testenv.WantError(t, err, c.want)
	}
}

// A refusal is wrong if the key would have changed the result.
func TestRefusedKeysChangeNothing(t *testing.T) {
	var keys []string
	section := ""
	for line := range strings.Lines(accel.DefaultMachine().YAML()) {
		key, value, _ := strings.Cut(line, ":")
		if key[0] != ' ' {
			section = key + "."
		} else if value := strings.Fields(value)[0]; isNumber(value) {
			keys = append(keys, section+strings.TrimSpace(key)+"=3")
		}
	}
	refused := 0
	for _, sweep := range []Planner{oneGemm, oneTransfer, Transfer{To: []string{"p1"}, Bytes: []int{64}, Messages: []int{9}, Memories: memories}, oneReduce} {
		p, _ := plan(sweep, "")
		for _, at := range p.points {
			want, _ := p.run(t.Context(), at, false)
			for _, setting := range append(keys, "pe.load=streamed", "topology=mesh", "pe.fetch_store_ports=shared") {
				key, value, _ := strings.Cut(setting, "=")
				changed := at
				if !p.ignored(at, key) || changed.machine.Set(key, value) != nil || changed.machine.Check() != nil {
					continue
				}
				refused++
				if got, err := p.run(t.Context(), changed, false); err != nil || outcomeOf(got).Total != outcomeOf(want).Total {
					t.Errorf("%s is refused for the %s %v, but changes it: %v", setting, p.name, at.values, err)
				}
			}
		}
	}
	if refused < 50 {
		t.Errorf("only %d keys were tried", refused)
	}
}

func TestAKeyIsSweptOnlyWhereItMatters(t *testing.T) {
	r := run(t, oneGemm, "hbm.duplex=full,half hbm.arbitration=reads_first,writes_first pe.tcm_bytes=100000,200000")
	const want = "[[hbm.duplex hbm.arbitration] [full -] [full -] [half reads_first] [half reads_first] [half writes_first] [half writes_first]]"
	if got := fmt.Sprint(r.Text("hbm.duplex", "hbm.arbitration")); got != want {
		t.Errorf("got %s", got)
	}
	if warnings := testenv.Said(r.Warnings()...); !strings.Contains(warnings, "pe.tcm_bytes changed no total") || strings.Contains(warnings, "duplex") {
		t.Errorf("got the warnings %q", warnings)
	}
}

func TestAScriptWithoutMessagesWarnsOfQueueKeys(t *testing.T) {
	r := run(t, Script{Config: accel.RunConfig{Source: "tl.launch(lambda: tl.exp(tl.zeros(1, 1)), 1)"}}, "queue.slots=1")
	if got := testenv.Said(r.Warnings()...); got != "queue.slots changed nothing, since no PE sent a message" {
		t.Errorf("got %q", got)
	}
}

func TestAKeyMayMakeThoseOfTheFileIdle(t *testing.T) {
	half := accel.DefaultMachine()
	half.HBM.Duplex, half.HBM.Arbitration = "half", "reads_first"
	if m, err := Machine(half, []Axis{{"duplex", "hbm.duplex", []string{"full"}}}); err != nil || m.HBM != accel.DefaultMachine().HBM {
		t.Errorf("got %+v, %v", m.HBM, err)
	}
}

func TestEveryKindOfSweepIsDrawn(t *testing.T) {
	for _, c := range []struct {
		sweep    Planner
		settings string
		titles   string
	}{
		{oneReduce, "", "When the busiest engines worked"},
		{oneReduce, "topology=ring,mesh", "Where the time goes"},
		{oneGemm, "hbm.latency_ns=0,5,500", "Efficiency; Busy stages, in the last runs"},
		{Transfer{To: []string{"p1", "p2"}, Bytes: []int{1, 9999}, Messages: []int{1, 2}}, "", "Total time: p1; Total time: p2"},
	} {
		r := run(t, c.sweep, c.settings)
		var titles []string
		for _, panel := range r.Panels() {
			titles = append(titles, panel.Title())
		}
		if got := strings.Join(titles, "; "); got != c.titles {
			t.Errorf("got %s, want %s", got, c.titles)
		}
		if !testing.Short() {
			if err := plot.WritePNG(io.Discard, r.Panels()...); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestDrawingsShowEveryNodeAndLink(t *testing.T) {
	m := accel.DefaultMachine()
	m.Links = []accel.Link{{From: "p2", To: "p0", Rate: new(1.0)}}
	for topology, links := range map[string]int{"ring": 6, "mesh": 7, "torus": 12} {
		m.Topology = topology
		var picture struct {
			Boxes []struct{} `xml:"rect"`
			Links []struct{} `xml:"polyline"`
		}
		svg := drawPackages(m)
		if err := xml.Unmarshal([]byte(svg), &picture); err != nil || len(picture.Boxes) != 6 || len(picture.Links) != links ||
			strings.Contains(svg, orange) != (topology == "torus") {
			t.Errorf("%s: %v\n%s", topology, err, svg)
		}
	}
}
