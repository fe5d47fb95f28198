package accel

import (
	"io/fs"
	"os"
	"strings"
	"testing"
)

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
