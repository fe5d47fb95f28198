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
)

type commandLine struct {
	JSON bool `help:"Print one JSON object on standard output."`

	Demo      demoCommand      `cmd:"" help:"Make a synthetic run, find its photons, and draw them finer than a pixel."`
	Find      findCommand      `cmd:"" help:"Find the photons in frames, and write them as clusters."`
	Events    eventsCommand    `cmd:"" help:"Find events of any size, such as tracks, as connected pixels."`
	Image     imageCommand     `cmd:"" help:"Place photons within their pixels, and make a flat-field-corrected image."`
	Pedestal  pedestalCommand  `cmd:"" help:"Measure a pedestal from dark frames, and save it."`
	Energy    energyCommand    `cmd:"" help:"Turn raw frames into keV or photon counts, with a pedestal and gains."`
	Hist      histCommand      `cmd:"" help:"Count a spectrum for each pixel, from frames or clusters."`
	Calibrate calibrateCommand `cmd:"" help:"Find each pixel's gain from its spectrum, or from clusters."`
	Fit       fitCommand       `cmd:"" help:"Fit a model to each pixel's spectrum or threshold scan."`
	Filter    filterCommand    `cmd:"" help:"Blur, find edges in and threshold 8-bit frames or video."`
	Live      liveCommand      `cmd:"" help:"Process a receiver's streams as they come, and watch them in a browser."`
	Replay    replayCommand    `cmd:"" help:"Publish a run as a receiver would, to try live without a detector."`
	Submit    submitCommand    `cmd:"" help:"Run find or hist as a Slurm job array, over runs or shards of one."`
	Merge     mergeCommand     `cmd:"" help:"Join the parts that shards or whole runs gave."`
	Report    reportCommand    `cmd:"" help:"Draw the files of a run on one HTML page."`
	Info      infoCommand      `cmd:"" help:"Describe a file, with its lost packets and missing frames."`
	Convert   convertCommand   `cmd:"" help:"Write frames or clusters in another format."`
	Compare   compareCommand   `cmd:"" help:"Find the differences between two files of clusters."`
	Synth     synthCommand     `cmd:"" help:"Write a synthetic run in the receiver's format, with its true photons."`
	Bench     benchCommand     `cmd:"" help:"Measure the speed of this machine on the standard run."`
	Sim       simCommand       `cmd:"" help:"Predict what will bind a pipeline: a ring, GPU streams or an accelerator."`
}

// Exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
)

// usageError is a command line that is wrong whatever the files hold.
type usageError struct{ error }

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
	parser := kong.Must(&line, kong.Name("sluice"), kong.Writers(stdout, stderr), kong.WithHyphenPrefixedParameters(true),
		kong.Description("Turn the frames of X-ray detectors into photons. Start with: sluice demo"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	c := &console{stdout: stdout, stderr: stderr}
	command, err := parser.Parse(args)
	if err != nil {
		c.json = slices.Contains(args, "--json")
		err = usagef("%w (see sluice --help)", err)
	} else {
		c.json = line.JSON
		command.BindTo(ctx, (*context.Context)(nil))
		err = command.Run(c)
	}
	if err == nil {
		return 0
	}
	c.fail(err)
	if errors.As(err, &usageError{}) {
		return exitUsage
	}
	return exitFailed
}
