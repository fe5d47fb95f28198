// Sluice turns the frames of X-ray detectors into photons. Run sluice --help.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/sluice-xray/sluice/internal/format/output"
)

// version is that of the Python package too.
const version = "0.1.0"

type commandLine struct {
	JSON    bool             `help:"Print one JSON object on standard output."`
	Version kong.VersionFlag `help:"Print Sluice's version."`

	Demo  demoCommand  `cmd:"" group:"Try it" help:"Make a synthetic run, find its photons, and draw them finer than a pixel."`
	Synth synthCommand `cmd:"" group:"Try it" help:"Write a synthetic run in the receiver's format, with its true photons."`

	Find     findCommand     `cmd:"" group:"Photons and images" help:"Find the photons in frames, and write them as clusters."`
	Pedestal pedestalCommand `cmd:"" group:"Photons and images" help:"Measure a pedestal from dark frames, and save it."`
	Image    imageCommand    `cmd:"" group:"Photons and images" help:"Place photons within their pixels, and make a flat-field-corrected image."`
	Events   eventsCommand   `cmd:"" group:"Photons and images" help:"Find events of any size, such as tracks, as connected pixels."`
	Filter   filterCommand   `cmd:"" group:"Photons and images" help:"Blur, find edges in and threshold 8-bit frames or video."`

	Hist      histCommand      `cmd:"" group:"Spectra and gains" hide:"common-mode" help:"Count a spectrum for each pixel, from frames or clusters."`
	Calibrate calibrateCommand `cmd:"" group:"Spectra and gains" help:"Find each pixel's gain from its spectrum, or from clusters."`
	Fit       fitCommand       `cmd:"" group:"Spectra and gains" help:"Fit a model to each pixel's spectrum or threshold scan."`
	Energy    energyCommand    `cmd:"" group:"Spectra and gains" help:"Turn raw frames into keV or photon counts, with a pedestal and gains."`

	Info    infoCommand    `cmd:"" group:"Files" help:"Describe a file, with its lost packets and missing frames."`
	Report  reportCommand  `cmd:"" group:"Files" help:"Draw the files of a run on one HTML page."`
	Convert convertCommand `cmd:"" group:"Files" help:"Write frames or clusters in another format."`
	Compare compareCommand `cmd:"" group:"Files" help:"Find the differences between two files of clusters."`

	Live   liveCommand   `cmd:"" group:"Streams and batch jobs" help:"Process a receiver's streams as they come, and watch them in a browser."`
	Replay replayCommand `cmd:"" group:"Streams and batch jobs" help:"Publish a run as a receiver would, to try live without a detector."`
	Submit submitCommand `cmd:"" group:"Streams and batch jobs" help:"Run find or hist as a Slurm job array, over runs or shards of one."`
	Merge  mergeCommand  `cmd:"" group:"Streams and batch jobs" help:"Join the parts that shards or whole runs gave."`

	Bench benchCommand `cmd:"" group:"Speed" help:"Measure the speed of this machine on the standard run."`
	Sim   simCommand   `cmd:"" group:"Speed" help:"Predict what will bind a pipeline: a ring, GPU streams or an accelerator."`
}

// Exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
)

// usageError is a command line that is wrong whatever the files hold.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

func run(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A second Ctrl-C ends the process at once. The echo of the first must not:
	// timeout(1) and a closing terminal send their signal twice.
	const echo = 500 * time.Millisecond
	context.AfterFunc(ctx, func() { time.AfterFunc(echo, stop) })

	var line commandLine
	c := &console{stdout: stdout, stderr: stderr}
	// The Python package starts with --python, to get messages that name its keywords.
	if len(args) > 0 && args[0] == "--python" {
		c.python, args = true, args[1:]
	}
	command, err := parse(newParser(&line, stdout, stderr), args)
	if failed, ok := errors.AsType[*kong.ParseError](err); ok && c.python {
		err = keywordError(failed)
	}
	if err != nil {
		c.json = slices.Contains(args, "--json")
	} else {
		c.json = line.JSON
		command.BindTo(ctx, (*context.Context)(nil))
		err = command.Run(c)
	}
	if err == nil {
		return 0
	}
	c.fail(err)
	if errors.As(err, &usageError{}) || errors.As(err, &output.NameError{}) {
		return exitUsage
	}
	return exitFailed
}
