package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/python"
)

// console is where a command reports: results on standard output, and progress
// and warnings on standard error.
type console struct {
	stdout, stderr io.Writer
	json           bool
	python         bool // the caller is the Python package
	bar            *progressbar.ProgressBar
	warnings       []string // the first that were printed, for the JSON
}

// maxWarnings bounds the memory of a live session that runs for weeks.
const maxWarnings = 1000

func (c *console) print(r job.Report) error {
	c.endProgress()
	if c.json {
		return c.printJSON(job.WithWarnings(r, c.warnings))
	}
	r.WriteText(c.stdout)
	return nil
}

func (c *console) printJSON(value any) error {
	if c.python { // a report's own "warnings" need not be all that were given
		value = job.WithWarnings(map[string]any{"report": value}, c.warnings)
	}
	return newEncoder(c.stdout).Encode(value)
}

func (c *console) Spelling() option.Spelling {
	if c.python {
		return python.CommandKeywords
	}
	return option.Flags
}

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder
}

func (c *console) Warn(messages ...error) {
	if len(messages) == 0 {
		return
	}
	warnings := c.Spelling().Texts(messages)
	c.endProgress()
	for _, warning := range warnings {
		fmt.Fprintf(c.stderr, "warning: %s\n", warning)
	}
	c.warnings = append(c.warnings, warnings[:min(len(warnings), maxWarnings-len(c.warnings))]...)
}

func (c *console) fail(err error) {
	c.endProgress()
	text := c.Spelling().Text(err)
	if call, ok := errors.AsType[*fs.PathError](err); ok { // whose name means nothing to a user
		text = strings.Replace(text, call.Error(), call.Path+": "+call.Err.Error(), 1)
	}
	partly, hasReport := errors.AsType[job.Incomplete](err)
	if hasReport && !c.json {
		partly.Report.WriteText(c.stdout)
	}
	fmt.Fprintf(c.stderr, "sluice: %s\n", text)
	if c.json {
		_ = c.printJSON(job.WithWarnings(failure{text, partly.Report}, c.warnings))
	}
}

// failure marshals to the key error, with the keys of the report if there is one.
type failure struct {
	text   string
	report job.Report
}

func (f failure) MarshalJSON() ([]byte, error) {
	keys := map[string]json.RawMessage{}
	text, err := json.Marshal(f.report)
	if err == nil && f.report != nil {
		err = json.Unmarshal(text, &keys)
	}
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	_ = newEncoder(&out).Encode(f.text)
	keys["error"] = bytes.Clone(out.Bytes())
	out.Reset()
	err = newEncoder(&out).Encode(keys)
	return out.Bytes(), err
}

// Progress starts the progress line for so many frames, and returns the
// function that advances it. Off a terminal that does nothing.
func (c *console) Progress(activity string, frames int) func(done int) {
	c.endProgress()
	if !isTerminal(c.stderr) || frames == 0 {
		return func(int) {}
	}
	bar := progressbar.NewOptions(frames, progressbar.OptionSetWriter(c.stderr), progressbar.OptionSetDescription(activity),
		progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(true),
		progressbar.OptionSetWidth(20), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	c.bar = bar
	return func(done int) { _ = bar.Set(done) }
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (c *console) endProgress() {
	if c.bar != nil {
		_ = c.bar.Clear()
		c.bar = nil
	}
}

// Notef, Tell and Show are for a live session.

func (c *console) Notef(format string, args ...any) { fmt.Fprintf(c.stderr, format+"\n", args...) }

// Tell takes the place of the progress line, which only the stage's goroutine may end.
func (c *console) Tell(warning string) {
	fmt.Fprintf(c.stderr, "%swarning: %s\n", c.eraseLine(), warning)
}

func (c *console) eraseLine() string {
	if isTerminal(c.stderr) {
		return "\r\x1b[K"
	}
	return ""
}

func (c *console) Show(r job.Report) {
	if !c.json {
		var text bytes.Buffer
		r.WriteText(&text)
		fmt.Fprint(c.stderr, c.eraseLine())
		_, _ = text.WriteTo(c.stdout)
	}
}

var usagef = job.Usagef
