package main

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/live/session"
)

// liveCommand has the flags of one stage, since those of several would clash.
type liveCommand struct {
	Stage string `enum:",${stages}" default:"" placeholder:"NAME" help:"What to do with the frames: ${stages}."`
	session.Options
	Job any `embed:""`
}

// noStage is the options of a session that only records and shows its frames.
type noStage struct {
	job.Common `set:"output=What the stage writes. Later acquisitions get OUT_2, OUT_3 and so on."`
}

func newLiveCommand(stage string) liveCommand {
	for _, e := range job.Stages() {
		if e.Name == stage {
			return liveCommand{Job: e.New()}
		}
	}
	return liveCommand{Job: new(noStage)}
}

// liveStageIn finds the value of --stage before the parser can, which needs to know it.
func liveStageIn(args []string) (stage string) {
	for i, word := range args {
		if value, ok := strings.CutPrefix(word, "--stage="); ok {
			stage = value
		} else if word == "--stage" && i+1 < len(args) {
			stage = args[i+1]
		}
	}
	return stage
}

func stageNames() (names []string) {
	for _, e := range job.Stages() {
		names = append(names, e.Name)
	}
	return names
}

// liveFlags returns the flags that live shows with a stage.
func liveFlags(stage string) (flags []string) {
	commands := newParser(newCommandLine(stage), io.Discard, io.Discard).Model.Children
	for _, flag := range commands[slices.IndexFunc(commands, func(n *kong.Node) bool { return n.Name == "live" })].Flags {
		if !flag.Hidden {
			flags = append(flags, "--"+flag.Name)
		}
	}
	return flags
}

// stageFlagsHelp names the flags that each stage adds.
func stageFlagsHelp() string {
	text, common := "Each stage adds the flags of its own command, which sluice live --stage NAME --help explains.", liveFlags("")
	for _, stage := range stageNames() {
		text += "\n\n" + stage + ": " + strings.Join(slices.DeleteFunc(liveFlags(stage), func(flag string) bool { return slices.Contains(common, flag) }), " ")
	}
	return text
}

// flagOfOtherStage says so if that is why live does not know a flag.
func flagOfOtherStage(failed *kong.ParseError) error {
	rest, unknown := strings.CutPrefix(failed.Error(), "unknown flag ")
	if command := failed.Context.Selected(); !unknown || command == nil || command.Name != "live" {
		return nil
	}
	flag, _, _ := strings.Cut(rest, ",")
	if stages := slices.DeleteFunc(stageNames(), func(stage string) bool { return !slices.Contains(liveFlags(stage), flag) }); len(stages) > 0 {
		return usagef("%s goes with --stage %s", flag, strings.Join(stages, " or "))
	}
	return nil
}

func (l *liveCommand) Run(ctx context.Context, c *console) error {
	var common *job.Common
	stage, ok := l.Job.(job.Stage)
	if ok {
		common = stage.Traits().Common
	} else {
		common = &l.Job.(*noStage).Common
	}
	if !ok && (common.Output != "" || common.Explain || common.Trace != "") {
		return usagef("-o, --explain and --trace go with a --stage; --record keeps the frames")
	}
	report, err := session.Run(ctx, c, l.Options, common, stage)
	if err != nil {
		return err
	}
	return c.print(report)
}
