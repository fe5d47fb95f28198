package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/internal/batch"
	"github.com/sluice-xray/sluice/internal/job"
)

type submitCommand struct {
	batch.Options
	Stages any `embed:""`
}

func submitTags(e job.Entry) string {
	return fmt.Sprintf(`argument:"data=The frames; each file is a run, unless --one-run is given." `+
		`hide:"trace,write-mask,write-switches,write-tables,photon-counts,Reading clusters" help:"Run %s on a cluster. Call it again to rerun what failed."`, e.Name)
}

func (s *submitCommand) run(ctx context.Context, c *console, stage job.Stage, args []string) (job.Report, error) {
	return batch.Submit(ctx, c, s.Options, stage, batch.Commands{
		// A task is the user's own command line, with --task in place of how it was called.
		Task: func(index string) []string {
			words := args[slices.Index(args, "submit")+1:]
			flags := slices.Index(append(slices.Clip(words), "--"), "--")
			kept := slices.DeleteFunc(slices.Clone(words[:flags]), func(word string) bool {
				return slices.Contains([]string{"--json", "--dry-run", "--plan-only"}, strings.Split(word, "=")[0])
			})
			return slices.Concat([]string{"submit", "--task", index}, kept, words[flags:])
		},
		Merge: func(parts string, outputs [][2]string, force bool) []string {
			words := []string{"merge", parts}
			for _, output := range outputs {
				words = append(words, "--"+output[0]+"="+output[1])
			}
			if force {
				words = append(words, "--force")
			}
			return words
		},
	})
}
