package python

import "github.com/sluice-xray/sluice/internal/base/parallel"

func init() {
	Register("step outcome", func(c *Call, args struct{ Step Held[*Step] }) (any, error) {
		s := args.Step.Value
		c.Warn(s.warnings...)
		return s.result, s.err
	})
}

// Step is brief work that a Python loop does for every frame. Unlike an
// operation it runs on Python's thread and takes no JSON, so it costs
// microseconds. Python takes one step at a time on whatever they share.
type Step struct {
	do func(s *Step, memory []byte, number uint64) (int, error)

	result   int
	warnings []error
	err      error
}

// StepOf returns a step that Python can take.
func StepOf(do func(s *Step, memory []byte, number uint64) (int, error)) Held[*Step] {
	return Hold(&Step{do: do})
}

// Warn has Python warn when the step ends.
func (s *Step) Warn(warnings ...error) { s.warnings = append(s.warnings, warnings...) }

// TakeStep takes a step on Python's memory, and returns its result. That is -1 if
// there is more to say, which the operation "step outcome" then does.
func TakeStep(h Handle, address uintptr, bytes int, number uint64) int {
	value, _ := kept.Load(h)
	s := value.(*Step)
	s.warnings = nil
	s.err = parallel.Guard(func() (err error) {
		s.result, err = s.do(s, (&ndarray{Address: address}).at(0, bytes), number)
		return err
	})
	if s.err != nil || s.warnings != nil {
		return -1
	}
	return s.result
}
