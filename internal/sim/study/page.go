package study

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/report"
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/sim/accel"
)

// Planner is a sweep that needs a machine.
type Planner interface {
	Plan(m accel.Machine, keys []Axis) (*Plan, error)
}

type builder struct {
	ctx     context.Context
	machine accel.Machine
	page    *report.Page
}

// Page draws the machine, and runs every simulation on it. Without scripts it
// takes the examples. What cannot run on this machine gets a warning instead,
// but a script of the user's that fails is an error.
func Page(ctx context.Context, m accel.Machine, title string, scripts []string) (*report.Page, error) {
	b := &builder{ctx: ctx, machine: m, page: &report.Page{Title: title}}
	b.add("Machine", b.addMachine)
	b.add("Products", b.addProducts)
	b.add("Shared HBM", b.addSharing)
	b.add("Transfers", b.addTransfers)
	b.add("All-reduce", b.addAllReduce)
	var configs []accel.RunConfig
	for _, example := range Examples() {
		if scripts == nil && strings.HasSuffix(example.Name, ".star") {
			configs = append(configs, accel.RunConfig{Script: example.Name, Source: example.Text})
		}
	}
	for _, path := range scripts {
		configs = append(configs, accel.RunConfig{Script: path})
	}
	var failure error
	b.add("Kernels", func(s *report.Section) error {
		err := b.addKernels(s, configs)
		if scripts != nil {
			failure = err
		}
		return err
	})
	return b.page, cmp.Or(context.Cause(ctx), failure)
}

func (b *builder) add(title string, fill func(*report.Section) error) {
	s := &report.Section{Title: title}
	b.page.Sections = append(b.page.Sections, s)
	if err := fill(s); err != nil {
		s.Warnings = append(s.Warnings, fmt.Errorf("%s: left out, since %w", title, err))
	}
}

func (b *builder) simulate(sweep Planner, keys ...Axis) (*Results, error) {
	plan, err := sweep.Plan(b.machine, keys)
	if err != nil {
		return nil, err
	}
	return plan.Run(b.ctx, true)
}

// run simulates several sweeps, and adds their warnings to the section.
func (b *builder) run(s *report.Section, sweeps ...Planner) (all []*Results, err error) {
	for _, sweep := range sweeps {
		r, err := b.simulate(sweep)
		if err != nil {
			return nil, err
		}
		all = append(all, r)
		s.Warnings = append(s.Warnings, r.Warnings()...)
	}
	return all, nil
}

func draw(s *report.Section, caption string, panels ...plot.Panel) {
	for _, panel := range panels {
		s.AddPlot(panel, panel.Title(), caption)
	}
}

// tabulate adds the results with heads for people: "total_ns" becomes "total (ns)".
func tabulate(s *report.Section, r *Results, view int, title, note string) {
	rows := r.Text(r.Views()[view]...)
	for i, head := range rows[0] {
		rows[0][i] = strings.NewReplacer("_ns", " (ns)", "gbs", "GB/s", "path_", "", "busy_", "", "_", " ").Replace(head)
	}
	s.AddRows(title, rows, note)
}

func (b *builder) addMachine(s *report.Section) error {
	m := b.machine
	packages, cubes, pes := m.Packages.Rows*m.Packages.Cols, m.Cubes.Rows*m.Cubes.Cols, m.Routers.Rows*m.Routers.Cols
	s.AddFact("Packages", "%d", packages)
	s.AddFact("Cubes", "%s", words.Grouped(packages*cubes))
	s.AddFact("PEs", "%s", words.Grouped(packages*cubes*pes))
	s.AddFact("Peak of a PE", "%.4g TFLOP/s", 2*m.PE.GemmRate/1e3)
	s.AddFact("HBM of a cube", "%v GB/s", float64(m.HBM.Channels)*min(m.HBM.Rate, m.HBM.LinkRate))
	special := ""
	if len(m.Links) > 0 {
		special = " Orange links differ from the others."
	}
	s.AddDrawing(drawPackages(m), "Packages", "The model has not been checked against hardware. Links leave a package from the middle of its edges."+special)
	s.AddDrawing(drawCubes(m), "Cubes", "The green cube is the root of an all-reduce.")
	s.AddDrawing(drawRouters(m), "Routers", "Transfers go along the row first, and then the column.")
	s.AddDrawing(drawPE(m), "PE", "A tile goes through DMA read, fetch and GEMM; the last of an output also through store and DMA write.")

	// Even a product of one element tells how the machine differs.
	r, err := accel.Gemm(b.ctx, m, accel.GemmConfig{M: 1, K: 1, N: 1, Variant: "ref_ref"})
	if err != nil {
		return err
	}
	rows := [][]string{{"key", "value"}}
	for _, key := range without(slices.Sorted(maps.Keys(r.Changes)), "links") {
		rows = append(rows, []string{key, fmt.Sprint(r.Changes[key])})
	}
	for _, l := range m.Links {
		var facts []string
		if l.Rate != nil {
			facts = append(facts, fmt.Sprint(*l.Rate, " GB/s"))
		}
		if l.Latency != nil {
			facts = append(facts, fmt.Sprint(*l.Latency, " ns"))
		}
		rows = append(rows, []string{"link " + l.From + " to " + l.To, strings.Join(facts, ", ")})
	}
	if len(rows) > 1 {
		s.AddRows("What differs from the default machine", rows, "sluice sim machine prints every key.")
	}
	return nil
}

func (b *builder) addProducts(s *report.Section) error {
	all, err := b.run(s, Gemm{}, Gemm{Shapes: []string{"32x128x128"}, Variants: []string{"load_ref"}})
	if err != nil {
		return err
	}
	sweep, one := all[0], all[1]
	for _, row := range sweep.Rows[len(sweep.Rows)-len(variants):] {
		r := row.(*accel.GemmResult)
		s.AddFact(fmt.Sprintf("%d³ %s, with its loads", r.M, r.Variant), "%.0f%% of the peak", 100*r.TotalEfficiency)
	}
	tabulate(s, sweep, 0, "Formula beside simulation", "The formula and the last GEMM count from the start of the composite command. The total adds loads and the last write.")
	tabulate(s, sweep, 1, "Each stage's busy time", "The window is the composite command, to its last write. A wait is for links and channels that others hold.")
	byShape := sweep.groups([]string{"shape"}, sweep.all())
	stages := func(g group) plot.Panel { return sweep.stages("Busy stages: "+g.label, g.runs, []string{"variant"}) }
	draw(s, "In the composite command, without loads. The formula charges for writes that the DMA hides.", sweep.curves("Efficiency", "efficiency", "share of the peak", "useful_eff")...)
	draw(s, "A is loaded, and then B streams through the pipeline.", plot.Timeline("32×128×128, load_ref", one.Outcomes[0].Timeline))
	draw(s, "The stage nearest to 1 binds the pipeline.", stages(byShape[2]), stages(byShape[len(byShape)-1]))
	return nil
}

func (b *builder) addSharing(s *report.Section) error {
	var counts []int
	pes := b.machine.Routers.Rows * b.machine.Routers.Cols
	for count := 1; count < pes; count *= 2 {
		counts = append(counts, count)
	}
	if pes == 1 {
		return errors.New("a cube has one PE")
	}
	counts = append(counts, pes)
	products := Gemm{Shapes: []string{"256x256x256"}, Variants: []string{"load_ref"}, PEs: counts}
	channels, err := b.simulate(products, Axis{"channels", "hbm.channels", numbers(counts[max(0, len(counts)-mostCurves):])})
	if err != nil {
		return err
	}
	all, err := b.run(s, products)
	if err != nil {
		return err
	}
	r := all[0]
	alone, together := r.Outcomes[0], r.Outcomes[len(counts)-1]
	s.AddFact(strconv.Itoa(pes)+" PEs at once take", "%.2f× as long as one", together.Total/alone.Total)
	s.AddFact("Bottleneck", "%s", together.Bottleneck)
	tabulate(s, r, 0, "PEs of one cube, each with a product of 256³ as load_ref", "The formula knows of one PE only.")
	draw(s, "Each PE computes a product of its own, from the cube's HBM.", r.curves("Efficiency of each PE", "efficiency", "share of the peak", "useful_eff")...)
	draw(s, "What if the HBM had other numbers of channels?", channels.curves("With more channels", "efficiency", "share of the peak", "")...)
	return nil
}

func (b *builder) addTransfers(s *report.Section) error {
	distances := receivers(b.machine)
	all, err := b.run(s, Transfer{To: distances[max(0, len(distances)-1):], Memories: memories}, Transfer{Bytes: []int{4096}})
	if err != nil {
		return err
	}
	sizes, far := all[0], all[1]
	for i, row := range sizes.Rows {
		if r := row.(*accel.TransferResult); r.Bytes == 65536 {
			s.AddFact("64 KiB by "+sizes.points[i].label([]string{"via", "memory"}), "%.4g ns", r.Total)
		}
	}
	distance := "Distance costs the hops' latencies, and the rate of the narrowest link."
	if far.Outcomes[len(far.Outcomes)-1].Path.Latency == 0 {
		distance = "The machine gives these hops no latency, so distance costs only the rate of the narrowest link."
	}
	tabulate(s, far, 0, "4 KiB from p0.c0.pe0", "")
	draw(s, "DMA writes straight into TCM. A queue also writes and reads a slot.", sizes.curves("To "+distances[len(distances)-1], "total_ns", "time (ns)", "formula_ns")...)
	draw(s, distance, far.paths("4 KiB over distance"))
	return nil
}

func (b *builder) addAllReduce(s *report.Section) error {
	large := []int{65536}
	all, err := b.run(s, AllReduce{}, AllReduce{Bytes: large, Topologies: topologies(b.machine), Memories: memories})
	if err != nil {
		return err
	}
	for _, row := range all[1].Rows {
		if r := row.(*accel.AllReduceResult); r.Topology == b.machine.Topology {
			s.AddFact(fmt.Sprintf("64 KiB, %s, slots in %s", r.Topology, strings.ToUpper(r.Memory)), "%.1f µs", r.Total/1e3)
		}
	}
	s.AddFact("Right sums in each run", "%d", all[1].Rows[0].(*accel.AllReduceResult).Verified)
	tabulate(s, all[1], 0, "64 KiB from each cube", "The formula is the longest chain of messages and additions on an idle machine. That chain binds, more than any one link.")
	draw(s, "By the memory of the slots. Where nothing contends, the line hides the formula.", all[0].Panels()...)
	draw(s, "The parts of the chain that ends last.", all[1].paths("Where the time goes, at 64 KiB"))
	return nil
}

func (b *builder) addKernels(s *report.Section, configs []accel.RunConfig) error {
	rows := [][]string{{"script", "PEs", "checks passed", "total (ns)", "floor (ns)", "bottleneck", "longest part of the path"}}
	for _, c := range configs {
		all, err := b.run(s, Script{Config: c})
		if err != nil {
			return err
		}
		r, longest := all[0], Longest(all[0].Outcomes[0].Path)
		rows = append(rows, slices.Concat([]string{c.Script}, r.Text(r.summary...)[1], []string{longest.Name}))
		summary, _, _ := strings.Cut(strings.TrimPrefix(c.Source, "# "), "\n")
		draw(s, summary, plot.Timeline(c.Script, r.Outcomes[0].Timeline))
	}
	s.AddRows("Scripts", rows, "The floor is the busy time of the bottleneck. A lane with (+3) stands for three more engines that worked at the same times.")
	return nil
}

// Longest returns the largest part of a path.
func Longest(p accel.Path) Share {
	return slices.MaxFunc(Shares(p), func(a, b Share) int { return cmp.Compare(a.Time, b.Time) })
}

//go:embed examples
var exampleFiles embed.FS

// Example is a machine file or a kernel that sluice sim example prints.
// Its first line says what it shows.
type Example struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	Text    string `json:"text"`
}

// Examples returns the examples in the order of their names.
func Examples() (all []Example) {
	entries, _ := exampleFiles.ReadDir("examples")
	for _, entry := range entries {
		text, _ := exampleFiles.ReadFile("examples/" + entry.Name())
		first, _, _ := strings.Cut(string(text), "\n")
		all = append(all, Example{entry.Name(), strings.TrimPrefix(first, "# "), string(text)})
	}
	return all
}
