package main

import (
	"context"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/y4m"
)

// standardPipe names standard input or output.
const standardPipe = "-"

func isPipe(path string) bool {
	stat, err := os.Stat(path)
	return path == standardPipe || err == nil && stat.Mode()&fs.ModeNamedPipe != 0
}

func (f *filterCommand) checkPipes(c *console) error {
	pipeIn, pipeOut := slices.ContainsFunc(f.Data, isPipe), f.Out.Output == standardPipe
	switch {
	case pipeIn && len(f.Data) > 1:
		return usagef("a pipe must be the only input")
	case pipeIn && f.Input != inputFlags{Join: f.Input.Join}:
		return usagef("a pipe carries Y4M, which describes itself; flags for reading frames, such as %w, do not apply", option.Named("shape"))
	case f.Data[0] == standardPipe && isTerminal(os.Stdin):
		return usagef("- reads video from a pipe, as in: ffmpeg -i VIDEO -pix_fmt gray -f yuv4mpegpipe - | sluice filter - ...")
	case pipeOut && c.json:
		return usagef("%w and %w - both need standard output", option.Named("json"), option.Named("output"))
	case pipeOut && isTerminal(c.stdout):
		return usagef("%w - writes video, which a terminal cannot show; send it on, as in: ... %w - | ffmpeg -i - out.mkv",
			option.Named("output"), option.Named("output"))
	}
	return nil
}

// openData opens files, or a pipe. Defer close.
func (f *filterCommand) openData(ctx context.Context) (frameInputs, error) {
	if !isPipe(f.Data[0]) {
		return f.Input.openInputs(f.Data, f.Pipeline.Frames, darkFlags{})
	}
	// The pipe's writer may take any time to start, and Ctrl-C must work meanwhile.
	var pipe *y4m.Pipe
	opened := make(chan error, 1)
	go func() {
		var err error
		pipe, err = openPipe(f.Data[0], f.Pipeline.Frames)
		opened <- err
	}()
	select {
	case err := <-opened:
		// Standard input may be a file, which no output may replace.
		return frameInputs{data: pipe, files: []string{os.Stdin.Name()}}, err
	case <-ctx.Done():
		return frameInputs{}, context.Cause(ctx)
	}
}

// openPipe leaves a named pipe open, since it is read until the process ends.
func openPipe(path string, chosen frameRange) (_ *y4m.Pipe, err error) {
	file := os.Stdin
	if path == standardPipe {
		path = "standard input"
	} else if file, err = os.Open(path); err != nil {
		return nil, err
	}
	if !chosen.given {
		chosen.end = math.MaxInt
	}
	return y4m.OpenPipe(path, file, chosen.first, chosen.end)
}

// filterOutput is a file of frames, or standard output.
type filterOutput interface {
	frame.Sink
	io.Closer
	Commit() error
}

type pipedOutput struct{ *y4m.Writer }

func (p pipedOutput) Commit() error { return p.Finish() }
func (pipedOutput) Close() error    { return nil }

func (f *filterCommand) createOutput(c *console, info frame.Info, policy output.Policy) (filterOutput, error) {
	if f.Out.Output != standardPipe {
		return format.CreateFrames(f.Out.Output, info, format.CreateOptions(policy))
	}
	w, err := y4m.NewWriter(c.stdout, info)
	return pipedOutput{w}, err
}
