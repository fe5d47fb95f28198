// Package job holds each of Sluice's jobs once, for all front ends.
//
// A job is a struct of options. Their tags give the command its flags and Python
// its keywords, so a front end only fills the struct, calls Run, and shows the
// report. The options name files; Inputs and Outputs stand in for those where a
// front end has the data in memory or takes them from a stream.
//
// A Stage is a job that takes frames in order. Live can therefore hand it a
// stream, and a batch job can cut its work into tasks.
package job

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/sluice-xray/sluice/internal/base/option"
)

// Job is one thing that Sluice does, with its options.
type Job interface {
	// Check refuses options that are wrong whatever the files hold.
	Check() error
	// Run does the work of options that have passed Check. It starts all outputs
	// before the work, and leaves no unfinished one.
	Run(ctx context.Context, env Env, in Inputs, out Outputs) (Report, error)
}

// Report is a job's result. It marshals to the object that front ends give as JSON.
type Report interface {
	WriteText(w io.Writer)
}

// Entry is a row of the Table.
type Entry struct {
	Name  string
	Job   Job // a nil pointer, for its type
	Group string
	Help  string
	Tags  string // for the command's help
}

// Table lists the jobs, in the order of the command's help.
var Table = []Entry{
	{"synth", (*Synth)(nil), "Try it", "Write a synthetic run in the receiver's format, with its true photons.", ""},

	{"find", (*Find)(nil), "Photons and images", "Find the photons in frames, and write them as clusters.", `unrequired:"output"`},
	{"pedestal", (*Pedestal)(nil), "Photons and images", "Measure a pedestal from dark frames, and save it.", `argument:"dark"`},
	{"image", (*Image)(nil), "Photons and images", "Place photons within their pixels, and make a flat-field-corrected image.", ""},
	{"events", (*Events)(nil), "Photons and images", "Find events of any size, such as tracks, as connected pixels.", ""},
	{"filter", (*Filter)(nil), "Photons and images", "Blur, find edges in and threshold 8-bit frames or video.", ""},

	{"sum", (*Sum)(nil), "Scans and curves", "Add up frames or photons, by groups of frames and in regions.", `unrequired:"output"`},
	{"profile", (*Profile)(nil), "Scans and curves", "Straighten a line into a spectrum, or measure the resolution at an edge.", ""},

	{"hist", (*Hist)(nil), "Spectra and gains", "Count a spectrum for each pixel, from frames, clusters or photons.", ""},
	{"calibrate", (*Calibrate)(nil), "Spectra and gains", "Find each pixel's gain from its spectrum, or from clusters.", ""},
	{"fit", (*Fit)(nil), "Spectra and gains", "Fit a model to each pixel's spectrum or threshold scan.", ""},
	{"energy", (*Energy)(nil), "Spectra and gains", "Turn raw frames into keV or photon counts, with a pedestal and gains.", ""},

	{"info", (*Info)(nil), "Files", "Describe a file, with its lost packets and missing frames.", ""},
	{"report", (*Page)(nil), "Files", "Draw the files of a run on one HTML page.", ""},
	{"convert", (*Convert)(nil), "Files", "Write frames, clusters or photons in another format.", ""},
	{"compare", (*Compare)(nil), "Files", "Find the differences between two files of clusters.", ""},
	{"salvage", (*Salvage)(nil), "Files", "Finish the outputs that a kill or a power cut left unfinished.", ""},
	{"merge", (*Merge)(nil), "Files", "Join the parts that shards or whole runs gave.", ""},
}

// New returns the entry's job with zero options. Its tags hold the defaults.
func (e Entry) New() Job { return reflect.New(reflect.TypeOf(e.Job).Elem()).Interface().(Job) }

// Named returns the entry of a job, if there is one.
func Named(name string) (Entry, bool) {
	if at := slices.IndexFunc(Table, func(e Entry) bool { return e.Name == name }); at >= 0 {
		return Table[at], true
	}
	return Entry{}, false
}

// Stages returns the entries of the jobs that are a Stage.
func Stages() []Entry {
	return slices.DeleteFunc(slices.Clone(Table), func(e Entry) bool { _, is := e.Job.(Stage); return !is })
}

// UsageError is a choice of options that is wrong whatever the files hold.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }
func (e UsageError) Unwrap() error { return e.Err }

// Usagef returns a UsageError.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// Usage makes an error, if there is one, a UsageError.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return UsageError{err}
}

// Incomplete is the error of work that failed only in part, and so has a report as well.
type Incomplete struct {
	Report Report
	Err    error
}

func (e Incomplete) Error() string { return e.Err.Error() }
func (e Incomplete) Unwrap() error { return e.Err }

// named is short for the many messages that name an option.
var named = option.Named
