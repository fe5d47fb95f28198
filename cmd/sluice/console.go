package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/python"
	page "github.com/sluice-xray/sluice/internal/report"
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

// report is a command's result. It marshals to the object that --json prints.
type report interface {
	WriteText(w io.Writer)
}

func (c *console) print(r report) error {
	c.endProgress()
	if c.json {
		return c.printJSON(withWarnings{r, c.warnings})
	}
	r.WriteText(c.stdout)
	return nil
}

func (c *console) printJSON(value any) error {
	if c.python { // a report's own "warnings" need not be all that were given
		value = withWarnings{map[string]any{"report": value}, c.warnings}
	}
	return newEncoder(c.stdout).Encode(value)
}

func (c *console) spelling() option.Spelling {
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

// withWarnings gives an object the key "warnings", unless it has its own.
type withWarnings struct {
	object   any
	warnings []string
}

func (w withWarnings) MarshalJSON() ([]byte, error) {
	var text bytes.Buffer
	var own struct{ Warnings json.RawMessage }
	encoder := newEncoder(&text)
	if err := cmp.Or(encoder.Encode(w.object), json.Unmarshal(text.Bytes(), &own)); err != nil || own.Warnings != nil {
		return text.Bytes(), err
	}
	text.Truncate(bytes.LastIndexByte(text.Bytes(), '}'))
	text.WriteString(`,"warnings":`)
	err := encoder.Encode(append([]string{}, w.warnings...))
	return append(text.Bytes(), '}'), err
}

func (c *console) warn(warnings ...error) { c.warnTexts(c.spelling().Texts(warnings)...) }

func (c *console) warnTexts(warnings ...string) {
	c.endProgress()
	for _, warning := range warnings {
		fmt.Fprintf(c.stderr, "warning: %s\n", warning)
	}
	c.warnings = append(c.warnings, warnings[:min(len(warnings), maxWarnings-len(c.warnings))]...)
}

func (c *console) fail(err error) {
	c.endProgress()
	text := c.spelling().Text(err)
	if call, ok := errors.AsType[*fs.PathError](err); ok { // whose name means nothing to a user
		text = strings.Replace(text, call.Error(), call.Path+": "+call.Err.Error(), 1)
	}
	fmt.Fprintf(c.stderr, "sluice: %s\n", text)
	if c.json {
		_ = c.printJSON(withWarnings{map[string]string{"error": text}, c.warnings})
	}
}

// progress starts the progress line for so many frames, and returns the
// function that advances it. Off a terminal that does nothing.
func (c *console) progress(activity string, frames int) func(done int) {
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

func grouped[T ~int | ~int64 | ~uint64](count T) string { return page.Grouped(count) }

func countOf[T ~int | ~int64 | ~uint64](count T, noun string) string {
	return page.CountOf(count, noun)
}

var plainWord = regexp.MustCompile(`^[\w./][\w./:-]*$`)

// shellWord quotes text for a command that the user may paste.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
