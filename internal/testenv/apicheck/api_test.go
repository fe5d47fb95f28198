package apicheck

import (
	"flag"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/internal/testenv"
)

const (
	module      = "github.com/sluice-xray/sluice/"
	root        = "../../.."
	listingPath = "api.txt"
)

var update = flag.Bool("update", false, "rewrite "+listingPath)

func TestAPIMatchesListing(t *testing.T) {
	var api listing
	for _, pkg := range publicPackages(t) {
		api.addPackage(pkg)
	}
	for _, leak := range api.leaks {
		t.Errorf("users cannot name a type in: %s", leak)
	}
	if *update {
		testenv.Check(t, os.WriteFile(listingPath, []byte(strings.Join(api.lines, "\n")+"\n"), 0o666))
	}
	text := testenv.Must(os.ReadFile(listingPath))
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	changes := slices.Concat(missing("- ", listed, api.lines), missing("+ ", api.lines, listed))
	if len(changes) > 0 {
		t.Errorf(`the exported API differs from internal/testenv/apicheck/api.txt:

%s

A line with - breaks users, and one with + has to be supported for good. If that is meant, run

    go test ./internal/testenv/apicheck -update`, strings.Join(changes, "\n"))
	}
}

// missing returns the lines that are not among the others, each after the sign.
func missing(sign string, lines, others []string) (marked []string) {
	for _, line := range lines {
		if !slices.Contains(others, line) {
			marked = append(marked, sign+line)
		}
	}
	return marked
}

// publicPackages loads the packages that another module can import, from the
// compiler's export data.
func publicPackages(t *testing.T) (packages []*types.Package) {
	list := exec.Command("go", "list", "-export", "-f", `{{if ne .Name "main"}}{{.ImportPath}} {{.Export}}{{end}}`)
	list.Args = append(list.Args, publicFolders(t)...)
	list.Dir, list.Stderr = root, os.Stderr
	out := testenv.Must(list.Output())
	for line := range strings.Lines(string(out)) {
		path, export, _ := strings.Cut(strings.TrimSpace(line), " ")
		if export == "" {
			continue
		}
		open := func(string) (io.ReadCloser, error) { return os.Open(export) }
		pkg := testenv.Must(importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path))
		packages = append(packages, pkg)
	}
	return packages
}

// publicFolders walks the tree itself, since go test repeats a cached test
// only when a folder or file that the test opened has changed.
func publicFolders(t *testing.T) (folders []string) {
	tree := os.DirFS(root)
	err := fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		name := filepath.Base(path)
		if err != nil {
			return err
		}
		if entry.IsDir() && path != "." {
			_, noModule := fs.Stat(tree, path+"/go.mod")
			if noModule == nil || path == "cmd" || name == "internal" || name == "testdata" || name[0] == '.' || name[0] == '_' {
				return fs.SkipDir
			}
		}
		if folder := "./" + filepath.Dir(path); filepath.Ext(name) == ".go" && !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
		return nil
	})
	testenv.Check(t, err)
	return folders
}
