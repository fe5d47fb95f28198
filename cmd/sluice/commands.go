package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/alecthomas/kong"
	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/live/session"
)

// commandLine is all that the parser fills.
type commandLine struct {
	JSON    bool             `help:"Print one JSON object on standard output."`
	Version kong.VersionFlag `help:"Print Sluice's version."`

	Demo demoCommand `cmd:"" group:"Try it" help:"Make a synthetic run, find its photons, and draw them finer than a pixel."`
	Jobs any         `embed:""`

	Live   liveCommand    `cmd:"" group:"Streams and batch jobs" argument:"address=tcp://HOST:PORT for each of the receiver's ports, such as tcp://localhost:30001." unrequired:"output,gain" hide:"Reading clusters" help:"Process a receiver's streams as they come, and watch them in a browser."`
	Replay session.Replay `cmd:"" group:"Streams and batch jobs" help:"Publish a run as a receiver would, to try live without a detector."`
	Submit submitCommand  `cmd:"" group:"Streams and batch jobs" help:"Run a stage as a Slurm job array, over runs or shards of one."`

	Bench benchCommand `cmd:"" group:"Speed" help:"Measure the speed of this machine on the standard run."`
	Sim   simCommand   `cmd:"" group:"Speed" help:"Predict what will bind a pipeline: a ring, GPU streams or an accelerator."`
}

// newCommandLine takes the stage whose flags live is to have, if any.
func newCommandLine(liveStage string) *commandLine {
	line := &commandLine{Live: newLiveCommand(liveStage)}
	line.Jobs = commandsOf(job.Table, func(e job.Entry) string { return fmt.Sprintf("group:%q help:%q", e.Group, e.Help) })
	line.Submit.Stages = commandsOf(job.Stages(), submitTags)
	return line
}

// commandsOf returns a struct with a command for each job.
func commandsOf(entries []job.Entry, tags func(job.Entry) string) any {
	var fields []reflect.StructField
	for _, e := range entries {
		kind := reflect.TypeOf(e.Job).Elem()
		fields = append(fields, reflect.StructField{Name: kind.Name(), Type: kind, Tag: reflect.StructTag(fmt.Sprintf(`cmd:"" name:%q %s %s`, e.Name, tags(e), e.Tags))})
	}
	return reflect.New(reflect.StructOf(fields)).Interface()
}

// execute runs a command line. The report is nil if the command has printed it.
func (c *console) execute(ctx context.Context, args []string) (job.Report, error) {
	line := newCommandLine(liveStageIn(args))
	parsed, err := parse(newParser(line, c.stdout, c.stderr), args)
	if failed, ok := errors.AsType[*kong.ParseError](err); ok && c.python {
		err = keywordError(failed)
	} else if ok {
		err = cmp.Or(flagOfOtherStage(failed), err)
	}
	if err != nil {
		c.json = slices.Contains(args, "--json")
		return nil, err
	}
	c.json = line.JSON

	selected := parsed.Selected()
	switch command := selected.Target.Addr().Interface().(type) {
	case job.Job:
		if selected.Parent.Name == "submit" {
			return line.Submit.run(ctx, c, command.(job.Stage), args)
		}
		return c.runJob(ctx, command)
	case *session.Replay:
		return command.Run(ctx, c)
	}
	parsed.BindTo(ctx, (*context.Context)(nil))
	return nil, parsed.Run(c)
}

func (c *console) runJob(ctx context.Context, j job.Job) (job.Report, error) {
	if err := j.Check(); err != nil {
		return nil, err
	}
	if f, ok := j.(*job.Filter); ok {
		return c.runFilter(ctx, f)
	}
	return j.Run(ctx, c, job.Inputs{}, job.Outputs{})
}
