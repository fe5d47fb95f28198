package main

import (
	"bytes"
	"context"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// shell runs lines as a user would type them, in a scratch folder, without a GPU or a cluster.
type shell struct {
	t     *testing.T
	dir   string
	ports *strings.Replacer
}

func newShell(t *testing.T) shell {
	// Free ports stand in for the usual ones, at which something else may listen.
	var ports []string
	for _, usual := range []string{"30001", "30002", "8080"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		ports = append(ports, usual, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return shell{t, t.TempDir(), strings.NewReplacer(ports...)}
}

// start returns the function that waits for the line, and gives its standard output.
func (s shell) start(ctx context.Context, line string) (wait func() []byte) {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "bash", "-o", "pipefail", "-ec", s.ports.Replace(line))
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "CUDA_VISIBLE_DEVICES=", "SLURM_CONF="+os.DevNull)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &stdout, &stderr, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
	cmd.WaitDelay = 10 * time.Second
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	return func() []byte {
		s.t.Helper()
		_ = cmd.Wait()
		if !cmd.ProcessState.Success() || ctx.Err() == context.DeadlineExceeded {
			s.t.Fatalf("%s\n%v (%v)\n%s", line, cmd.ProcessState, ctx.Err(), &stderr)
		}
		s.t.Logf("$ %s\n%s", line, &stderr)
		return stdout.Bytes()
	}
}

// run runs a line. One that ends in & goes on until the test ends it, as with Ctrl-C.
func (s shell) run(line string) []byte {
	s.t.Helper()
	if line, background := strings.CutSuffix(line, "&"); background {
		wait := s.start(s.t.Context(), line)
		s.t.Cleanup(func() { wait() })
		return nil
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), 3*time.Minute)
	defer cancel()
	return s.start(ctx, line)()
}
