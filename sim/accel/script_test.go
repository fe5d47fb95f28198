package accel

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/internal/testenv"
)

func runScript(t *testing.T, source string, settings ...string) (*RunResult, error) {
	return Run(t.Context(), machine(t, settings...), RunConfig{Script: "k.star", Source: source, MaxSteps: 1e6})
}

func TestEveryExampleKernelIsRightOnEveryExampleMachine(t *testing.T) {
	machines, kernels := must(fs.Glob(examples, "*.yaml")), must(fs.Glob(examples, "*.star"))
	if testing.Short() {
		machines = []string{"wide.yaml"}
	}
	if len(kernels) == 0 {
		t.Fatal("there are no examples")
	}
	for _, file := range machines {
		for _, kernel := range kernels {
			r, err := Run(t.Context(), must(ParseMachine(file, example(file))), RunConfig{Script: kernel, Source: example(kernel)})
			if err != nil || r.Checks == 0 || len(r.Warnings) > 0 || r.Floor > r.Total {
				t.Errorf("%s on %s: %v, %+v", kernel, file, err, r)
			}
		}
	}
}

func TestExactScriptTakesAsLongAsGemm(t *testing.T) {
	for _, settings := range []string{"", "pe.load=streamed pe.setup_ns=3", "hbm.channels=3 hbm.duplex=half"} {
		got, want := must(runScript(t, example("matmul.star"), settings)), gemm(t, 32, 128, 128, "load_ref", settings)
		if got.Total != want.Total || got.BytesRead != want.BytesRead {
			t.Errorf("%s: the script takes %v, and the command %v", settings, got.Total, want.Total)
		}
	}
}

func TestExactValuesAndTimesOfCommands(t *testing.T) {
	r := must(runScript(t, `
x, far = tl.tensor([[1, 2, 3], [4, -5, 6]]), tl.place(tl.zeros(64, 32), "p1")
def kernel(shift):
    if tl.program_id() == 1:
        return tl.recv(0).tolist()
    tl . load(far)
    print("tl.load", tl.num_programs())
    a = tl.load(x)
    tl.send(1, tl.composite(a, tl.tensor([[1], [10], [100]])))
    return [t.tolist() for t in [shift - a.cols(1, 3), -a.rows(1, 2) / 2, a * tl.sum(a, axis=0), tl.max(a, axis=1), tl.sum(tl.relu(a)),
        tl.sqrt(tl.maximum(tl.abs(a), 4).rows(0, 1)), tl.log(tl.exp(tl.tanh(tl.minimum(a, 0).rows(0, 1))))]]
print(str(tl.launch(kernel, ["p0", "p2.c3.pe4"], 10)).replace(".0", ""), x.shape)`))
	const want = "p0.c0.pe0 at 32 ns: tl.load 2\n" +
		"[[[[8, 7], [15, 4]], [[-2, 2.5, -3]], [[5, -6, 27], [20, 15, 54]], [[3], [6]], [[16]], [[2, 2, 2]], [[0, 0, 0]]], [[321], [554]]] (2, 3)"
	if got := strings.Join(r.Printed, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestLaunchesFollowEachOther(t *testing.T) {
	r := must(runScript(t, "def k(): tl.exp(tl.zeros(16, 160))\nfor pes in [1, 3, 'p5']: tl.launch(k, pes)"))
	if r.Total != 30 || r.Path != (Path{Math: 30}) || r.PEs != 4 {
		t.Errorf("got %+v", r)
	}
}

func TestDeadlockNamesEachWaiterWithItsLine(t *testing.T) {
	before := runtime.NumGoroutine()
	_, err := runScript(t, `def flood():
    for _ in range(5):
        tl.send(0, tl.zeros(1, 64))
def kernel():
    if tl.program_id() == 2:
        flood()
    tl.recv(1 - tl.program_id())
tl.launch(kernel, 3)`)
	testenv.WantError(t, err, "deadlock at ",
		"\n  k.star:7: p0.c0.pe0 waits for a message from p0.c0.pe1",
		"\n  k.star:7: p0.c0.pe1 waits for a message from p0.c0.pe0",
		"\n  k.star:3, from k.star:6: p0.c0.pe2 waits for a free slot at p0.c0.pe0",
		"\n  p0.c0.pe0 never received 4 of the messages from p0.c0.pe2, the first sent at k.star:3")
	if after := runtime.NumGoroutine(); after > before {
		t.Errorf("%d goroutines were left behind", after-before)
	}
}

func TestWrongScripts(t *testing.T) {
	kernel := func(body string) string { return "x = tl.zeros(4, 8)\ndef k():\n    " + body + "\ntl.launch(k, 2)" }
	const limit = "the script is past its limit of 1000000 steps"
	for source, want := range map[string]string{
		"while True: pass":                         "k.star:1: " + limit,
		"def k(): pass\nwhile 1: tl.launch(k, 99)": limit,
		kernel("while True: pass"):                 ": p0.c0.pe0: " + limit,
		kernel("while True: tl.load(x)"):           limit,
		kernel("while True: tl.send(1 - tl.program_id(), tl.load(x)); tl.recv(1 - tl.program_id())"): limit,
		"tl.composite(tl.zeros(9999, 1), tl.zeros(1, 9999))":                                         limit,

		"tl.zeros(100000, 100000)":              "k.star:1: tl.zeros: a tensor has from 1 to",
		"def k(): k()\ntl.launch(k, 1)":         "called recursively",
		"\nx = (":                               "k.star:2:",
		"load('other.star', 'x')":               "k.star:1: load not implemented",
		"x = 1":                                 "gave no PE any work",
		"tl.recv(0)":                            "tl.recv: only a kernel",
		"tl.launch(lambda: 0, ['p0', 'p0.c0'])": "p0.c0.pe0 is listed twice",
		"tl.launch(lambda: 0, 769)":             "from 1 to 768 PEs",
		"tl.pe(6)":                              "the machine has no p6",
		"tl.tensor([[1], [2, 3]])":              "a list of rows",
		"tl.check(tl.tensor([[1, 2]]), tl.zeros(1, 2))":                            "row 0, column 0 is 1, and should be 0",
		"z = tl.zeros(1, 1)\ntl.check(z / z, z)":                                   "is NaN",
		"z = tl.zeros(1, 1)\ntl.check(z, 1 / z)":                                   "should be +Inf",
		kernel("x + 1"):                                                            "k.star:3: p0.c0.pe0: a 4×8 tensor in HBM must be brought into TCM first",
		kernel("tl.composite(x, x)"):                                               "tl.composite: cannot multiply",
		kernel("tl.store(x, tl.zeros(8, 4))"):                                      "needs a 8×4 tensor in HBM",
		kernel("tl.load(x) + tl.zeros(3, 8)"):                                      "cannot combine",
		kernel("x.rows(2, 5)"):                                                     "2 to 5 is not a part",
		kernel("tl.send(2, tl.load(x))"):                                           "there is no program 2",
		kernel("tl.recv(0)"):                                                       "no queue to itself",
		kernel("tl.launch(k, 1)"):                                                  "cannot launch another",
		kernel("tl.send(1 - tl.program_id(), tl.load(x))"):                         "p0.c0.pe1 never received 1 of the messages from p0.c0.pe0, the first sent at k.star:3",
		"l = []\ndef k(): l.append(tl.zeros(1, 1)); tl.exp(l[0])\ntl.launch(k, 2)": "must be passed on with tl.send",
	} {
		_, err := runScript(t, source)
		testenv.WantError(t, err, want)
	}
}

func TestValuesThatGrowStopAtTheMemoryLimit(t *testing.T) {
	for _, source := range []string{
		"l = [0]\nwhile True: l += l",
		"l = []\nwhile True: l.append('a' * 1000000)",
		"d = {0: 'ab'}\nwhile True: d[0] += d[0]",
		"def k():\n  l = [[0] * 100000 for _ in range(10000)]\ntl.launch(k, 2)",
	} {
		runtime.GC() // the last script's garbage would be room for this one
		_, err := runScript(t, source)
		testenv.WantError(t, err, "k.star:2: ", "past its limit of 100 MB of memory", "--max-steps")
	}
}

func TestATurnOfALoopIsTenSteps(t *testing.T) {
	r := must(runScript(t, "for i in range(50000): pass\ntl.launch(lambda: tl.exp(tl.zeros(1, 1)), 1)"))
	if r.Steps/1000 != 500 {
		t.Errorf("got %d steps", r.Steps)
	}
}

func TestGarbageDoesNotCount(t *testing.T) {
	must(runScript(t, "kept = 'a' * 70000000\nfor _ in range(300): s = 'b' * 1000000\ntl.launch(lambda: tl.exp(tl.zeros(1, 1)), 1)"))
}

func TestBuiltInFunctionsAreChargedForTheirItems(t *testing.T) {
	for _, call := range []string{"list(range(1 << 40))", "max(range(1 << 62))", "zip(range(9), range(1 << 40))"} {
		_, err := runScript(t, "\n"+call)
		testenv.WantError(t, err, "k.star:2: the script is past its limit of 1000000 steps", "--max-steps")
	}
	r := must(runScript(t, "print(max(1, 2), sorted([1, 3], key = lambda v: -v), dict(a = 1))\ntl.launch(lambda: tl.exp(tl.zeros(1, 1)), 1)"))
	if want := `2 [3, 1] {"a": 1}`; r.Printed[0] != want {
		t.Errorf("got %s, want %s", r.Printed[0], want)
	}
}

func TestAFailedScriptShowsWhatItPrintedLast(t *testing.T) {
	_, err := runScript(t, "for i in range(2000): print(i)\ndef k(): print('waiting'); tl.recv(1 - tl.program_id())\ntl.launch(k, 2)")
	testenv.WantError(t, err, "deadlock", "It last printed:\n  1982\n", "1999\n  p0.c0.pe0 at 0 ns: waiting\n")
}

func TestParams(t *testing.T) {
	run := func(name, value string) (*RunResult, error) {
		const source = "print(tl.param('n', 1), tl.param('x', 0.5), tl.param('s', 'a'))\ntl.launch(lambda: tl.exp(tl.zeros(1, 1)), 1)"
		return Run(t.Context(), DefaultMachine(), RunConfig{Script: "k.star", Source: source, Params: map[string]string{name: value}})
	}
	if got := must(run("x", "2")).Printed[0]; got != "1 2.0 a" {
		t.Errorf("got %s", got)
	}
	_, err := run("n", "1.5")
	testenv.WantError(t, err, `n is "1.5", and must be of type int`)
	_, err = run("m", "1")
	testenv.WantError(t, err, `k.star has no parameter "m"; it has ["n" "s" "x"]`)
}

func TestCancelledScriptStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ctx, DefaultMachine(), RunConfig{Script: "k.star", Source: "while True: pass", MaxSteps: 1 << 60}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkAllToAll(b *testing.B) {
	const source = `
def kernel():
    me, n, x = tl.program_id(), tl.num_programs(), tl.zeros(4, 4)
    for d in range(1, n): tl.send((me + d) % n, x)
    for d in range(1, n): tl.recv((me - d) % n)
tl.launch(kernel, 384)`
	b.ReportAllocs()
	var events int64
	for b.Loop() {
		events += must(Run(b.Context(), DefaultMachine(), RunConfig{Source: source})).Events
	}
	b.ReportMetric(float64(events)/b.Elapsed().Seconds(), "events/s")
}
