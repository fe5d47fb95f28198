package main

import (
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"sluice": main})
}

// TestScripts runs the cases in testdata. Besides testscript's own commands
// they have "status N ARGS...", which runs sluice and checks its exit status.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:   "testdata",
		Cmds:  map[string]func(*testscript.TestScript, bool, []string){"status": checkStatus},
		Setup: hideGPU,
	})
}

// hideGPU makes the scripts the same on every machine.
func hideGPU(env *testscript.Env) error {
	env.Setenv("CUDA_VISIBLE_DEVICES", "")
	env.Setenv("SLUICE_HDF5", os.Getenv("SLUICE_HDF5"))
	return nil
}

func checkStatus(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	if exit, ok := ts.Exec("sluice", args[1:]...).(*exec.ExitError); ok { //nolint:errorlint // Exec does not wrap
		status = exit.ExitCode()
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}
