package option

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func TestOptionsAreSpelledThroughEveryWrapper(t *testing.T) {
	exists := fmt.Errorf("cannot write %s: %w; give %w, or %w", "`force`.npy", fs.ErrExist, Named("force"), With("output", "NEW").Of("find"))
	err := errors.Join(fmt.Errorf("task 3: %w (twice)", exists), fmt.Errorf("give %w", With("batch", 12)))
	if got, want := Flags.Text(err), "task 3: cannot write `force`.npy: file already exists; give --force, or sluice find -o NEW (twice)\ngive --batch 12"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if named, ok := errors.AsType[Option](err); !ok || named.Name != "force" || !errors.Is(err, fs.ErrExist) {
		t.Errorf("the tree of %q has lost its option or its cause", err)
	}
}
