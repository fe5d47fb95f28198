package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	page "github.com/sluice-xray/sluice/internal/report"
)

// console is where a command reports: results on standard output, and progress
// and warnings on standard error.
type console struct {
	stdout, stderr io.Writer
	json           bool
	bar            *progressbar.ProgressBar
}

// report is a command's result. It marshals to the object that --json prints.
type report interface {
	writeText(w io.Writer)
}

func (c *console) print(r report) error {
	c.endProgress()
	if c.json {
		return c.printJSON(r)
	}
	r.writeText(c.stdout)
	return nil
}

func (c *console) printJSON(value any) error {
	encoder := json.NewEncoder(c.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func (c *console) warn(warnings ...string) {
	c.endProgress()
	for _, warning := range warnings {
		fmt.Fprintf(c.stderr, "warning: %s\n", warning)
	}
}

func (c *console) fail(err error) {
	c.endProgress()
	fmt.Fprintf(c.stderr, "sluice: %v\n", err)
	if c.json {
		_ = c.printJSON(map[string]string{"error": err.Error()})
	}
}

// progress starts the progress line for so many frames, and returns the
// function that advances it. Off a terminal that does nothing.
func (c *console) progress(activity string, frames int) func(done int) {
	c.endProgress()
	if file, ok := c.stderr.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) || frames == 0 {
		return func(int) {}
	}
	bar := progressbar.NewOptions(frames, progressbar.OptionSetWriter(c.stderr), progressbar.OptionSetDescription(activity),
		progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(true),
		progressbar.OptionSetWidth(20), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	c.bar = bar
	return func(done int) { _ = bar.Set(done) }
}

func (c *console) endProgress() {
	if c.bar != nil {
		_ = c.bar.Clear()
		c.bar = nil
	}
}

func grouped[T ~int | ~int64 | ~uint64](count T) string { return page.Grouped(count) }

var plainWord = regexp.MustCompile(`^[\w./][\w./-]*$`)

// shellWord quotes text for a command that the user may paste.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
