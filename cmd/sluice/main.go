// Sluice turns the frames of X-ray detectors into photons. Run sluice --help.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/job"
)

// Exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
)

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

func run(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A second Ctrl-C ends the process at once. The echo of the first must not:
	// timeout(1) and a closing terminal send their signal twice.
	const echo = 500 * time.Millisecond
	context.AfterFunc(ctx, func() { time.AfterFunc(echo, stop) })

	c := &console{stdout: stdout, stderr: stderr}
	// The Python package starts with --python, to get messages that name its keywords.
	if len(args) > 0 && args[0] == "--python" {
		c.python, args = true, args[1:]
	}
	report, err := c.execute(ctx, args)
	if err == nil && report != nil {
		err = c.print(report)
	}
	if err == nil {
		return 0
	}
	c.fail(err)
	if errors.As(err, &job.UsageError{}) || errors.As(err, &output.NameError{}) {
		return exitUsage
	}
	return exitFailed
}
