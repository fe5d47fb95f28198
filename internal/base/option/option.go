// Package option lets an error or a warning name an option as data, so that each
// front end can spell it in its own way.
//
// An Option goes into a message with %w, and stays in the tree of every error
// that wraps that message:
//
//	fmt.Errorf("cannot write %s: it exists; give %w to replace it", path, option.Named("force"))
package option

import (
	"fmt"
	"strings"
)

// Option is a setting of a job, as a message refers to it.
type Option struct {
	Name  string // in lower case, with hyphens
	Value string // that the message advises, if any
	Stage string // that takes it, if that is not the one that speaks
}

// Named returns the option of a name.
func Named(name string) Option { return Option{Name: name} }

// With returns an option with a value.
func With(name string, value any) Option { return Option{Name: name, Value: fmt.Sprint(value)} }

// Of returns the option as another stage's.
func (o Option) Of(stage string) Option {
	o.Stage = stage
	return o
}

// Error is the spelling that Go programs get.
func (o Option) Error() string {
	text := "`" + strings.TrimSpace(o.Name+" "+o.Value) + "`"
	if o.Stage != "" {
		return o.Stage + "'s " + text
	}
	return text
}

// A Spelling writes an option as the users of one front end type it.
type Spelling func(Option) string

// Flags is the Spelling of the command, and of pages and scripts that show one.
var Flags Spelling = func(o Option) string {
	text := strings.TrimSpace("--" + o.Name + " " + o.Value)
	if o.Name == "output" {
		text = strings.TrimSpace("-o " + o.Value)
	}
	if o.Stage != "" {
		return "sluice " + o.Stage + " " + text
	}
	return text
}

// Text returns a message with its options spelled. Whatever else it holds, such
// as a path that looks like an option, stays as it is.
func (s Spelling) Text(message error) string {
	var wrapped []error
	switch m := message.(type) { //nolint:errorlint // this walks the tree itself
	case Option:
		return s(m)
	case interface{ Unwrap() error }:
		wrapped = []error{m.Unwrap()}
	case interface{ Unwrap() []error }:
		wrapped = m.Unwrap()
	}
	// Advice follows the names of files, so each part is sought from the end.
	rest, spelled := message.Error(), ""
	for i := len(wrapped) - 1; i >= 0 && wrapped[i] != nil; i-- {
		part := wrapped[i].Error()
		if at := strings.LastIndex(rest, part); at >= 0 {
			rest, spelled = rest[:at], s.Text(wrapped[i])+rest[at+len(part):]+spelled
		}
	}
	return rest + spelled
}

// Texts returns the Text of each message. It is never nil, so JSON shows a list.
func (s Spelling) Texts(messages []error) []string {
	texts := make([]string, len(messages))
	for i, message := range messages {
		texts[i] = s.Text(message)
	}
	return texts
}
