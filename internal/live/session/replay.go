package session

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/live"
	"github.com/sluice-xray/sluice/internal/live/zmtp"
)

// Replay publishes a run as a receiver would.
type Replay struct {
	Data   []string       `arg:"" sep:"none" help:"The frames; each file is an acquisition."`
	Bind   []string       `default:"tcp://127.0.0.1:30001" sep:"none" placeholder:"tcp://HOST:PORT" help:"Where to publish (default: tcp://127.0.0.1:30001). Repeat it for several ports, which share the rows."`
	FPS    float64        `name:"fps" default:"100" placeholder:"N" help:"Frames per second; 0 is as fast as the subscribers take them (default: 100)."`
	Repeat int            `default:"1" placeholder:"N" help:"Send it all N times; 0 goes on until Ctrl-C."`
	NoWait bool           `help:"Start at once, as a detector does, not when each port has a subscriber."`
	Frames job.FrameRange `placeholder:"FIRST:END" help:"Only these frames of each file, by position from 0."`
	Input  job.Reading    `embed:"" group:"Reading frames"`
}

func (cmd *Replay) open(c Console, path string) (frame.Source, error) {
	all, err := cmd.Input.Open(path)
	if err != nil {
		return nil, err
	}
	warnings, _ := cmd.Frames.Within(path, all.Info().Frames) // Of has the error
	c.Warn(warnings...)
	src, err := cmd.Frames.Of(all)
	if err == nil {
		src, err = live.Replayable(src, len(cmd.Bind))
	}
	if err != nil {
		_ = all.Close()
	}
	return src, err
}

// Run publishes until all is sent, or the context ends.
func (cmd *Replay) Run(ctx context.Context, c Console) (job.Report, error) {
	if !(cmd.FPS == 0 || cmd.FPS >= 1e-3 && cmd.FPS <= 1e9) || cmd.Repeat < 0 {
		return nil, job.Usagef("%w is 0 or from 0.001 to a billion, and %w at least 0", option.Named("fps"), option.Named("repeat"))
	}
	var sources []frame.Source
	var r replayReport
	for _, path := range cmd.Data {
		src, err := cmd.open(c, path)
		if err != nil {
			return nil, err
		}
		defer src.Close()
		sources = append(sources, src)
		c.Warn(src.Info().Warnings...)
	}
	replay := live.Replay{Rate: cmd.FPS}
	for _, address := range cmd.Bind {
		target, err := zmtp.ParseAddress(address)
		if err != nil {
			return nil, job.Usage(err)
		}
		publisher, err := zmtp.Publish(target)
		if err != nil {
			return nil, fmt.Errorf("cannot publish at %s: %w", address, err)
		}
		defer publisher.Close()
		replay.Ports, r.Addresses = append(replay.Ports, publisher), append(r.Addresses, publisher.Address())
	}

	c.Notef("Publishing at %s%s", strings.Join(r.Addresses, " "), map[bool]string{false: " once each port has a subscriber"}[cmd.NoWait])
	if !cmd.NoWait {
		replay.AwaitSubscribers(ctx)
	}
	for i := 0; ctx.Err() == nil && (cmd.Repeat == 0 || i/len(sources) < cmd.Repeat); i++ {
		src := sources[i%len(sources)]
		replay.Progress = c.Progress("sending", src.Info().Frames)
		if err := replay.Send(ctx, src); err != nil && ctx.Err() == nil {
			return nil, err
		}
	}
	r.Frames, r.Acquisitions, r.Unheard, r.Seconds = replay.Frames, replay.Acquisitions, replay.Unheard, replay.Elapsed.Seconds()
	r.FramesPerSecond = float64(r.Frames) / max(r.Seconds, 1e-9)
	if r.Unheard > 0 {
		c.Warn(fmt.Errorf("%s went to no subscriber", words.Count(r.Unheard, "frame")))
	}
	if r.Seconds > 1 && r.FramesPerSecond < 0.95*cmd.FPS && ctx.Err() == nil {
		c.Warn(fmt.Errorf("the file or a subscriber allowed only %.0f of the %v frames/s", r.FramesPerSecond, cmd.FPS))
	}
	return r, nil
}

type replayReport struct {
	Addresses    []string `json:"addresses"`
	Frames       int      `json:"frames"`
	Acquisitions int      `json:"acquisitions"`
	Unheard      int      `json:"unheard_frames"`
	job.Timing
}

func (r replayReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Sent %s in %s: %s.\n", words.CountOf(r.Frames, "frame"), words.CountOf(r.Acquisitions, "acquisition"), r.Rate())
}
