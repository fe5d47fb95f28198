package main

import (
	"context"
	"os"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/y4m"
	"github.com/sluice-xray/sluice/internal/job"
)

// runFilter adds what only a command has: standard output, and a terminal.
func (c *console) runFilter(ctx context.Context, f *job.Filter) (job.Report, error) {
	switch {
	case f.Data[0] == job.StandardPipe && isTerminal(os.Stdin):
		return nil, usagef("- reads video from a pipe, as in: ffmpeg -i VIDEO -pix_fmt gray -f yuv4mpegpipe - | sluice filter - ...")
	case f.Output != job.StandardPipe:
		return f.Run(ctx, c, job.Inputs{}, job.Outputs{})
	case c.json:
		return nil, usagef("--json and -o - both need standard output")
	case isTerminal(c.stdout):
		return nil, usagef("-o - writes video, which a terminal cannot show; send it on, as in: ... -o - | ffmpeg -i - out.mkv")
	}
	var video *y4m.Writer
	f.Output = ""
	report, err := f.Run(ctx, c, job.Inputs{}, job.Outputs{Frames: func(info frame.Info, _ string) (_ frame.Sink, err error) {
		video, err = y4m.NewWriter(c.stdout, info)
		return video, err
	}})
	if err != nil {
		return nil, err
	}
	if err := video.Flush(); err != nil {
		return nil, err
	}
	c.endProgress()
	report.(*job.FilterReport).Output = "to standard output"
	report.WriteText(c.stderr)
	return nil, nil
}
