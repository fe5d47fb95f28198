package accel

import (
	"strings"
	"testing"
)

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
