package job

import (
	"context"
	"io/fs"
	"os"

	"github.com/sluice-xray/sluice/internal/format/y4m"
)

// StandardPipe names standard input or output.
const StandardPipe = "-"

func isPipe(path string) bool {
	stat, err := os.Stat(path)
	return path == StandardPipe || err == nil && stat.Mode()&fs.ModeNamedPipe != 0
}

// awaitPipe can be cancelled, since the pipe's writer may take any time to start.
func awaitPipe(ctx context.Context, path string, chosen FrameRange) (*y4m.Pipe, error) {
	var pipe *y4m.Pipe
	opened := make(chan error, 1)
	go func() {
		var err error
		pipe, err = openPipe(path, chosen)
		opened <- err
	}()
	select {
	case err := <-opened:
		return pipe, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// openPipe leaves a named pipe open, since it is read until the process ends.
func openPipe(path string, chosen FrameRange) (_ *y4m.Pipe, err error) {
	file := os.Stdin
	if path == StandardPipe {
		path = "standard input"
	} else if file, err = os.Open(path); err != nil {
		return nil, err
	}
	return y4m.OpenPipe(path, file, chosen.First, chosen.end())
}
