package python

import (
	"encoding/json"
	"errors"
	"io/fs"
	"strings"
	"syscall"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/parallel"
)

// failure is an error, with the name of the exception that Python raises.
type failure struct {
	Exception string        `json:"exception"`
	Message   string        `json:"message"`
	Errno     syscall.Errno `json:"errno"`
	Mistyped  *mistyped     `json:"mistyped,omitempty"`
}

// mistyped names an argument, without its underscores, and the kind that it should be of.
type mistyped struct {
	Argument string `json:"argument"`
	Kind     string `json:"kind"`
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Exception: "OSError", Message: Keywords.Text(err)}
	var wrong *json.UnmarshalTypeError
	switch {
	case errors.As(err, new(*parallel.Panic)):
		f.Exception = "InternalError"
	case errors.As(err, &wrong):
		name := strings.ToLower(wrong.Field[strings.LastIndex(wrong.Field, ".")+1:])
		f.Exception, f.Mistyped = "TypeError", &mistyped{name, wrong.Type.Kind().String()}
		f.Message = name + " cannot be a " + wrong.Value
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
