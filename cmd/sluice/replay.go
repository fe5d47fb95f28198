package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/live"
	"github.com/sluice-xray/sluice/internal/live/zmtp"
)

type replayCommand struct {
	Data   []string   `arg:"" sep:"none" help:"The frames; each file is an acquisition."`
	Bind   []string   `default:"tcp://127.0.0.1:30001" sep:"none" placeholder:"tcp://HOST:PORT" help:"Where to publish (default: tcp://127.0.0.1:30001). Repeat it for several ports, which share the rows."`
	FPS    float64    `name:"fps" default:"100" placeholder:"N" help:"Frames per second; 0 is as fast as the subscribers take them (default: 100)."`
	Repeat int        `default:"1" placeholder:"N" help:"Send it all N times; 0 goes on until Ctrl-C."`
	NoWait bool       `help:"Start at once, as a detector does, not when each port has a subscriber."`
	Frames frameRange `placeholder:"FIRST:END" help:"Only these frames of each file, by position from 0."`
	Input  inputFlags `embed:"" group:"Reading frames"`
}

func (cmd *replayCommand) open(path string) (frame.Source, error) {
	all, err := cmd.Input.openAll([]string{path})
	if err != nil {
		return nil, err
	}
	src, err := cmd.Frames.of(all)
	if err == nil {
		src, err = live.Replayable(src, len(cmd.Bind))
	}
	if err != nil {
		_ = all.Close()
	}
	return src, err
}

func (cmd *replayCommand) Run(ctx context.Context, c *console) error {
	if !(cmd.FPS == 0 || cmd.FPS >= 1e-3 && cmd.FPS <= 1e9) || cmd.Repeat < 0 {
		return usagef("%w is 0 or from 0.001 to a billion, and %w at least 0", option.Named("fps"), option.Named("repeat"))
	}
	var sources []frame.Source
	var r replayReport
	for _, path := range cmd.Data {
		src, err := cmd.open(path)
		if err != nil {
			return err
		}
		defer src.Close()
		sources, r.Warnings = append(sources, src), append(r.Warnings, src.Info().Warnings...)
	}
	replay := live.Replay{Rate: cmd.FPS}
	for _, address := range cmd.Bind {
		target, err := zmtp.ParseAddress(address)
		if err != nil {
			return usageError{err}
		}
		publisher, err := zmtp.Publish(target)
		if err != nil {
			return fmt.Errorf("cannot publish at %s: %w", address, err)
		}
		defer publisher.Close()
		replay.Ports, r.Addresses = append(replay.Ports, publisher), append(r.Addresses, publisher.Address())
	}

	fmt.Fprintf(c.stderr, "Publishing at %s%s\n", strings.Join(r.Addresses, " "), map[bool]string{false: " once each port has a subscriber"}[cmd.NoWait])
	if !cmd.NoWait {
		replay.AwaitSubscribers(ctx)
	}
	for i := 0; ctx.Err() == nil && (cmd.Repeat == 0 || i/len(sources) < cmd.Repeat); i++ {
		src := sources[i%len(sources)]
		replay.Progress = c.progress("sending", src.Info().Frames)
		if err := replay.Send(ctx, src); err != nil && ctx.Err() == nil {
			return err
		}
	}
	r.Frames, r.Acquisitions, r.Unheard, r.Seconds = replay.Frames, replay.Acquisitions, replay.Unheard, replay.Elapsed.Seconds()
	r.FramesPerSecond = float64(r.Frames) / max(r.Seconds, 1e-9)
	if r.Unheard > 0 {
		r.Warnings = append(r.Warnings, fmt.Errorf("%s went to no subscriber", words.Count(r.Unheard, "frame")))
	}
	if r.Seconds > 1 && r.FramesPerSecond < 0.95*cmd.FPS && ctx.Err() == nil {
		r.Warnings = append(r.Warnings, fmt.Errorf("the file or a subscriber allowed only %.0f of the %v frames/s", r.FramesPerSecond, cmd.FPS))
	}
	c.warn(r.Warnings...)
	return c.print(r)
}

type replayReport struct {
	Addresses    []string `json:"addresses"`
	Frames       int      `json:"frames"`
	Acquisitions int      `json:"acquisitions"`
	Unheard      int      `json:"unheard_frames"`
	timingReport
	Warnings []error `json:"-"`
}

func (r replayReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Sent %s in %s: %s.\n", countOf(r.Frames, "frame"), countOf(r.Acquisitions, "acquisition"), r.rate())
}
