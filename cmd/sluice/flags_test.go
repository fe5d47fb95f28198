package main

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func commandModel() *kong.Node {
	return newParser(newCommandLine(""), io.Discard, io.Discard).Model.Node
}

// eachCommand visits a command and all below it.
func eachCommand(command *kong.Node, visit func(*kong.Node)) {
	visit(command)
	for _, child := range command.Children {
		eachCommand(child, visit)
	}
}

func TestFlagsAreListed(t *testing.T) {
	all := listing{}
	eachCommand(commandModel(), func(command *kong.Node) {
		for _, argument := range command.Positional {
			all.add(command.FullPath(), strings.ReplaceAll(argument.Summary(), " ", "")+choicesAndDefault(argument))
		}
		for _, flag := range command.Flags {
			word := "--" + flag.Name
			if flag.Short != 0 {
				word += ",-" + string(flag.Short)
			}
			if flag.Tag.Negatable != "" {
				word += ",--" + strings.Replace(flag.Tag.Negatable, "_", "no-"+flag.Name, 1)
			}
			if !flag.IsBool() {
				word += "=" + choicesAndDefault(flag.Value)
			}
			if flag.IsCumulative() {
				word += "..."
			}
			if flag.Required {
				word += "!"
			}
			if !flag.Hidden {
				all.add(command.FullPath(), word)
			}
			if !strings.HasSuffix(flag.Help, ".") {
				t.Errorf("the help of %s --%s is not a sentence: %q", command.FullPath(), flag.Name, flag.Help)
			}
		}
	})
	for _, stage := range stageNames() {
		for _, flag := range liveFlags(stage) {
			if !slices.Contains(liveFlags(""), flag) {
				all.add("sluice live --stage "+stage, flag)
			}
		}
	}
	all.compareWith(t, "testdata/contract/flags.txt")
}

func choicesAndDefault(v *kong.Value) string {
	if v.Enum == "" {
		return v.Default
	}
	return v.Default + "(" + strings.Trim(v.Enum, ",") + ")"
}
