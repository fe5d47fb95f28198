package format

import (
	"os"
	"strings"

	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

// CreateOptions say what a new file may replace.
type CreateOptions struct {
	Force  bool     // replace existing files
	Inputs []string // but never these
}

// files is an output and, for some formats, the JSON beside it. Each writer embeds it.
type files struct {
	main, sidecar *output.File
	held          interface{ Close() } // an encoder that holds something outside Go
}

func createFiles(path string, withSidecar bool, o CreateOptions) (f files, err error) {
	policy := output.Policy(o)
	f.main, err = policy.Create(path)
	if err == nil && withSidecar {
		f.sidecar, err = policy.Create(output.Sidecar(path))
	}
	if err != nil {
		f.Close()
	}
	return f, err
}

// createArray starts a .npy and its JSON. what says what it holds.
func createArray(path, what string, o CreateOptions) (files, error) {
	if formatOf(path).name != formatNpy {
		return files{}, output.WrongName(path, what, ".npy")
	}
	return createFiles(path, true, o)
}

// startEncoder creates the files and an encoder of the main one, or else leaves nothing.
func startEncoder[E, T any](path string, withSidecar bool, o CreateOptions, create func(*output.File, T) (E, error), contents T) (f files, encoder E, err error) {
	f, err = createFiles(path, withSidecar, o)
	if err != nil {
		return f, encoder, err
	}
	encoder, err = create(f.main, contents)
	if err != nil {
		f.Close()
		return f, encoder, f.rename(err)
	}
	f.held, _ = any(encoder).(interface{ Close() })
	return f, encoder, nil
}

// commit writes the description into the JSON, if there is one, and names the files.
func (f *files) commit(description any) error {
	if f.sidecar == nil {
		return output.Commit(f.main)
	}
	if err := f.sidecar.WriteJSON(description); err != nil {
		return err
	}
	return output.Commit(f.sidecar, f.main)
}

// Close discards the file unless it was committed.
func (f *files) Close() error {
	if f.held != nil {
		f.held.Close()
	}
	f.main.Discard()
	f.sidecar.Discard()
	return nil
}

// withSidecar lists a file, and the JSON beside it if there is one.
func withSidecar(path string) []string {
	if _, err := os.Stat(sidecar.Path(path)); err != nil {
		return []string{path}
	}
	return []string{path, sidecar.Path(path)}
}

// renamedError speaks of an output where libhdf5 knows only its hidden name.
type renamedError struct {
	error
	hidden, path string
}

func (e renamedError) Error() string { return strings.ReplaceAll(e.error.Error(), e.hidden, e.path) }

func (e renamedError) Unwrap() error { return e.error }

func (f *files) rename(err error) error {
	if err == nil {
		return nil
	}
	return renamedError{err, f.main.Name(), f.main.Path()}
}
