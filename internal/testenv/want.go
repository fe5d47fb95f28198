package testenv

import (
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/internal/base/option"
)

// Check fails the test if there is an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantError fails the test unless err is an error that holds all the parts.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(Said(err), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}

// Said returns errors or warnings as the command prints them, one on each line.
func Said(messages ...error) string { return strings.Join(option.Flags.Texts(messages), "\n") }
