package shim

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"syscall"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/guard"
	"github.com/sluice-xray/sluice/internal/hostmem"
)

// failure is an error, with the name of the exception that Python raises.
type failure struct {
	Exception string        `json:"exception"`
	Message   string        `json:"message"`
	Errno     syscall.Errno `json:"errno"`
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Exception: "OSError", Message: inPythonTerms(err.Error())}
	var mistyped *json.UnmarshalTypeError
	switch {
	case errors.As(err, new(*guard.Panic)):
		f.Exception = "InternalError"
	case errors.As(err, &mistyped):
		name := mistyped.Field[strings.LastIndex(mistyped.Field, ".")+1:]
		f.Exception, f.Message = "TypeError", fmt.Sprintf("%s must be %s, not %s", strings.ToLower(name), mistyped.Type.Kind(), mistyped.Value)
	case errors.Is(err, compute.ErrNoGPU), errors.Is(err, compute.ErrGPUMemory):
		f.Exception = "GPUError"
	case errors.As(err, new(hostmem.Error)), errors.Is(err, syscall.ENOMEM):
		f.Exception = "MemoryError"
	case errors.Is(err, frame.ErrCorrupt):
		f.Exception = "CorruptFileError"
	case errors.As(err, &f.Errno):
	case errors.Is(err, fs.ErrExist):
		f.Errno = syscall.EEXIST
	case errors.Is(err, fs.ErrNotExist):
		f.Errno = syscall.ENOENT
	default:
		f.Exception = "Error"
	}
	return f
}

// flag's group is set where the match is really a piece of a path.
var flag = regexp.MustCompile(` --[a-z][a-z-]*(\w|[./]\w)?`)

// otherWays replaces the advice of flags that have no keyword of the same name.
var otherWays = strings.NewReplacer(
	"--write-mask saves a mask of bad pixels", `a Search lists bad pixels in summary["health"]`,
	"give --recover", "give --recover-after",
	"sluice pedestal --frames", "Frames.part",
)

// inPythonTerms respells the flags that a message advises, as keyword arguments.
func inPythonTerms(text string) string {
	return flag.ReplaceAllStringFunc(otherWays.Replace(text), func(found string) string {
		if flag.FindStringSubmatch(found)[1] != "" {
			return found
		}
		return " `" + strings.ReplaceAll(found[len(" --"):], "-", "_") + "`"
	})
}
