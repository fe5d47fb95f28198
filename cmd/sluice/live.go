package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/filter"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/live"
	"github.com/sluice-xray/sluice/internal/live/monitor"
)

type liveCommand struct {
	Addresses []string `arg:"" name:"address" sep:"none" help:"tcp://HOST:PORT for each of the receiver's ports, such as tcp://localhost:30001."`
	Stage     string   `enum:",find,hist,energy,filter" default:"" placeholder:"NAME" help:"What to do with the frames: find, hist, energy or filter."`
	Output    string   `short:"o" placeholder:"OUT" help:"What the stage writes. Later acquisitions get OUT_2, OUT_3 and so on."`
	Record    string   `placeholder:"OUT.npy" help:"Keep the assembled frames, as .npy or .h5."`
	Force     bool     `help:"Replace outputs that exist."`
	Once      bool     `help:"Stop after one acquisition."`
	HTTP      string   `name:"http" placeholder:"[HOST:]PORT" help:"Serve a page, and Prometheus metrics at /metrics; on loopback unless HOST is given."`

	Latency time.Duration `default:"20ms" help:"How long a frame may wait for its batch to fill."`
	Timeout time.Duration `default:"10s" help:"The silence after which an acquisition has ended, or a port is lost."`
	Buffer  int           `default:"640" placeholder:"MB" help:"Memory for frames that wait; beyond it they are dropped (default: 640)."`

	From     darkFlags     `embed:"" group:"The pedestal"`
	Darks    int           `group:"The pedestal" placeholder:"N" help:"Take the first N frames that come as darks (default for find: --samples)."`
	Pedestal pedestalFlags `embed:"" group:"The pedestal"`

	Find     liveFindFlags  `embed:"" group:"With --stage find, as in sluice find"`
	Others   liveOtherFlags `embed:"" group:"With the other stages, as in their commands"`
	Input    inputFlags     `embed:"" group:"Reading frames"`
	Pipeline pipelineFlags  `embed:"" group:"Running"`
}

type liveFindFlags struct {
	Size         int               `default:"3" placeholder:"3|5|7|9" help:"The window's side."`
	Sigma        float64           `default:"5" help:"The threshold, in σ."`
	Threshold    cluster.Threshold `default:"track" enum:"track,fixed" help:"Whether σ follows the noise."`
	Values       frame.Type        `placeholder:"TYPE" help:"int32 or float32."`
	Recover      bool              `help:"Restart pedestals that have stopped following."`
	RecoverAfter int               `placeholder:"N" help:"The period of recovery, in frames."`
	WriteMask    string            `placeholder:"OUT.npy" help:"A mask of bad pixels to write."`
	Image        string            `placeholder:"IMAGE" help:"A sub-pixel image to write; it needs --tables or --flat."`
	Photons      string            `placeholder:"OUT.npy" help:"A list of photons to write."`
	Tables       string            `placeholder:"FILE" help:"Tables that sluice image saved."`
	Flat         string            `placeholder:"FILE" help:"A flat field, which is read at the start of each acquisition."`
	Zoom         *int              `placeholder:"N" help:"The image's bins along a pixel."`
	Energy       []energyValue     `sep:"none" placeholder:"LO:HI" help:"An energy window of the image."`
}

type liveOtherFlags struct {
	Bins         int          `default:"1000" placeholder:"N" help:"hist: the number of bins (default: 1000)."`
	Range        rangeValue   `placeholder:"LO:HI" help:"hist: what they cover (default: a guess from the first frames)."`
	Gate         float64      `default:"3" help:"hist: values within so many σ update the pedestal."`
	Gain         []string     `sep:"none" placeholder:"FILE" help:"energy: the gains, once for each module. find: the image's gain map."`
	HG0          bool         `name:"hg0" help:"energy: take HG0 in place of G0."`
	PhotonEnergy *float64     `placeholder:"KEV" help:"energy: count photons of this energy."`
	Chain        filter.Chain `placeholder:"STEP,..." help:"filter: such as blur,sobel,threshold=96."`
	Scale        filter.Scale `placeholder:"LO:HI" help:"filter: the values to spread over 8 bits."`
}

// flagStages names the stages that a flag belongs to, if not to all or none.
var flagStages = map[string]string{
	"output explain trace": "find hist energy filter", "pedestal mask": "find hist energy", "dark darks samples": "find hist", "gain": "find energy",
	"common-mode size sigma threshold values recover recover-after write-mask image photons tables flat zoom energy": "find",
	"bins range gate": "hist", "hg0 photon-energy": "energy", "chain scale": "filter",
}

func (l *liveCommand) check(given *kong.Context) error {
	for _, step := range given.Path {
		for names, stages := range flagStages {
			if step.Flag != nil && slices.Contains(strings.Fields(names), step.Flag.Name) && !slices.Contains(strings.Fields(stages), l.Stage) {
				return usagef("--%s goes with %w", step.Flag.Name, option.With("stage", strings.ReplaceAll(stages, " ", " or ")))
			}
		}
	}
	const mostMB = 1 << 24
	switch {
	case l.Latency <= 0 || l.Timeout <= 0:
		return usagef("%w and %w must be above 0, such as 20ms and 10s", option.Named("latency"), option.Named("timeout"))
	case l.Buffer < 1 || l.Buffer > mostMB:
		return usagef("%w is from 1 to %d MB, not %d", option.Named("buffer"), mostMB, l.Buffer)
	case l.Darks < 0 || l.Darks == 1 || l.Darks > 1<<24:
		return usagef("%w is from 2 to %d, not %d", option.Named("darks"), 1<<24, l.Darks)
	case l.From.Dark != "" && l.From.Saved != "" || l.Darks > 0 && l.From != darkFlags{}:
		return usagef("give only one of %w, %w and %w", option.Named("dark"), option.Named("pedestal"), option.Named("darks"))
	}
	if err := (live.Options{Addresses: l.Addresses}).Check(); err != nil {
		return usageError{err}
	}
	return cmp.Or(l.Pedestal.check(), distinctOutputs(l.paths().all()...), hostmem.Check("--buffer", l.Buffer<<20))
}

func (l *liveCommand) Run(ctx context.Context, given *kong.Context, c *console) (err error) {
	if err := l.check(given); err != nil {
		return err
	}
	l.Pipeline.Threads = cmp.Or(l.Pipeline.Threads, live.Threads())
	s := &liveSession{liveCommand: l, console: c}
	if err := s.prepare(ctx); err != nil {
		return err
	}
	o := live.Options{Addresses: l.Addresses, Buffer: l.Buffer << 20, Latency: l.Latency, Timeout: l.Timeout, Once: l.Once, Detector: l.Input.Detector,
		First: l.Pipeline.Frames.first, End: l.Pipeline.Frames.end, Tell: warner(c.stderr)}
	o.Assembly.GapPixels = l.Input.GapPixels
	if err := cmp.Or(o.Assembly.SetMap(l.Input.PixelMap), o.Assembly.CheckMapName()); err != nil {
		return err
	}
	if l.Stage != "" && l.Pipeline.Device != compute.CPU {
		// Started now, the GPU does not keep the first frames waiting.
		if o.GPU, err = cuda.Open(); err == nil {
			defer o.GPU.Close()
		} else if l.Pipeline.Device == compute.GPU {
			return err
		}
	}
	var server *monitor.Server
	if l.HTTP != "" {
		if server, err = monitor.Listen(ctx, l.HTTP); err != nil {
			return err
		}
		s.view = &server.View
		fmt.Fprintf(c.stderr, "The page is at %s\n", server.URL())
	}
	fmt.Fprintf(c.stderr, "Listening to %s; Ctrl-C finishes.\n", strings.Join(l.Addresses, " "))
	if s.receiver, err = live.Connect(ctx, o); err != nil {
		return err
	}
	// Ctrl-C also kills the tee that our messages go to, and a stream cannot be read again.
	signal.Ignore(syscall.SIGPIPE)
	// Ctrl-C stops only the receiver. What has come is processed and written.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	if server != nil {
		go server.Serve(ctx, s.receiver)
	}
	return s.run(ctx)
}

// warner prints warnings from any goroutine, in place of the progress line.
func warner(stderr io.Writer) func(text string) {
	eraseLine := ""
	if isTerminal(stderr) {
		eraseLine = "\r\x1b[K"
	}
	return func(text string) { fmt.Fprintf(stderr, "%swarning: %s\n", eraseLine, text) }
}
