package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/base/words"
)

// Salvage finishes the outputs that a kill or a power cut left unfinished.
type Salvage struct {
	Folder string `json:"data" arg:"" optional:"" help:"The folder of the outputs (default: the current one)."`
}

// Check implements Job.
func (s *Salvage) Check() error { return nil }

// Run implements Job. Its error is an Incomplete if only some of the outputs could not be finished.
func (s *Salvage) Run(ctx context.Context, env Env, _ Inputs, _ Outputs) (Report, error) {
	folder := cmp.Or(s.Folder, ".")
	done, err := format.Salvage(ctx, s.Folder)
	if err != nil {
		return nil, err
	}
	r := salvageReport{Folder: folder, Salvaged: []salvaged{}, Named: append([]string{}, done.Named...), Empty: []string{},
		InUse: append([]string{}, done.InUse...), Left: append([]string{}, done.Left...)}
	for _, saved := range done.Saved {
		if saved.Path == "" {
			r.Empty = append(r.Empty, saved.Intended)
			continue
		}
		r.Salvaged = append(r.Salvaged, salvaged{saved.Path, saved.Count, saved.Unit})
		if saved.Path != saved.Intended {
			env.Warn(fmt.Errorf("the name %s is taken, so it is %s now", saved.Intended, saved.Path))
		}
	}
	if len(done.Failed) > 0 {
		return nil, Incomplete{r, fmt.Errorf("these stay as they are, unfinished:\n%w", errors.Join(done.Failed...))}
	}
	return r, nil
}

type salvaged struct {
	Output string `json:"output"`
	Kept   int64  `json:"kept"`
	Unit   string `json:"unit"`
}

type salvageReport struct {
	Folder   string     `json:"folder"`
	Salvaged []salvaged `json:"salvaged"`
	Named    []string   `json:"named"`
	Empty    []string   `json:"empty"`
	InUse    []string   `json:"in_use"`
	Left     []string   `json:"left"`
}

func (r salvageReport) WriteText(w io.Writer) {
	for _, s := range r.Salvaged {
		fmt.Fprintf(w, "Salvaged %s, with %s.\n", s.Output, words.CountOf(s.Kept, s.Unit))
	}
	for _, list := range []struct {
		paths  []string
		format string
	}{
		{r.Named, "Named %s, which was complete.\n"},
		{r.Empty, "Nothing of %s had reached the disk.\n"},
		{r.InUse, "Left %s, which a command is still writing. On another machine, that shows for a minute after its end.\n"},
		{r.Left, "Left %s, which no journal describes. If no command is writing it, it stays unfinished.\n"},
	} {
		for _, path := range list.paths {
			fmt.Fprintf(w, list.format, path)
		}
	}
	if len(r.Salvaged)+len(r.Named)+len(r.Empty)+len(r.InUse)+len(r.Left) == 0 {
		fmt.Fprintf(w, "Nothing in %s was salvaged.\n", r.Folder)
	}
}
