package hdf5

import (
	"errors"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// libhdf5 has one table of filters, one error handler and one exit handler for
// all who use it, and h5py may be among them. A filter cannot be taken back while
// a dataset that names it is open, and others do not take this package's lock.
// So in a process that is not Sluice's alone, it loads a copy of the library.

// mayBeShared reports whether other code in this process may use libhdf5, now or later.
func mayBeShared() bool {
	build, _ := debug.ReadBuildInfo()
	return isGlobal() || build == nil || !slices.ContainsFunc(build.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-buildmode" && (s.Value == "exe" || s.Value == "pie")
	})
}

// isGlobal reports whether a libhdf5 offers its symbols to every library that is loaded.
func isGlobal() bool {
	_, err := purego.Dlsym(purego.RTLD_DEFAULT, "H5open")
	return err == nil
}

// privateCopy returns a second instance of a library, or the first if the system
// allows none. The first stays loaded: it has found the libraries that both need,
// and whoever asks for libhdf5 by name later gets it, not the copy.
func privateCopy(original uintptr) uintptr {
	file, err := os.Open(pathOf(original))
	if err != nil {
		return original
	}
	defer file.Close()
	mode := loadMode
	if runtime.GOOS == "linux" && isGlobal() {
		const preferOwnSymbols = 8 // RTLD_DEEPBIND
		mode |= preferOwnSymbols
	}
	for _, copyTo := range []func(io.Reader) (path string, err error){copyToMemory, copyToTemporaryFile} {
		path, err := copyTo(io.NewSectionReader(file, 0, 1<<62))
		if err != nil {
			continue
		}
		handle, err := purego.Dlopen(path, mode)
		_ = os.Remove(path) // a loaded library needs no name, and one in memory has none
		if err == nil {
			return handle
		}
	}
	return original
}

// pathOf returns the file that libhdf5 was loaded from, or "".
func pathOf(handle uintptr) string {
	function, err := purego.Dlsym(handle, "H5open")
	if err != nil {
		return ""
	}
	var dladdr func(address uintptr, info *[4]*byte) int32
	purego.RegisterLibFunc(&dladdr, purego.RTLD_DEFAULT, "dladdr")
	var info [4]*byte // a Dl_info, which starts with the path
	if dladdr(function, &info) == 0 {
		return ""
	}
	return unix.BytePtrToString(info[0])
}

func copyToTemporaryFile(contents io.Reader) (string, error) {
	file, err := os.CreateTemp("", "sluice-libhdf5-")
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, contents)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name())
	}
	return file.Name(), err
}
