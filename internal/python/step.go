package python

import "github.com/sluice-xray/sluice/internal/base/parallel"

func init() {
	register("step outcome", func(c *call, args struct{ Step held[*step] }) (any, error) {
		s := args.Step.value
		c.warn(s.warnings...)
		return s.result, s.err
	})
}

// step is brief work that a Python loop does for every frame. Unlike an
// operation it runs on Python's thread and takes no JSON, so it costs
// microseconds. Python takes one step at a time on whatever they share.
type step struct {
	do func(s *step, memory []byte, number uint64) (int, error)

	result   int
	warnings []error
	err      error
}

func stepOf(do func(s *step, memory []byte, number uint64) (int, error)) held[*step] {
	return hold(&step{do: do})
}

func (s *step) warn(warnings ...error) { s.warnings = append(s.warnings, warnings...) }

// Step takes a step on Python's memory, and returns its result. That is -1 if
// there is more to say, which the operation "step outcome" then does.
func Step(h Handle, address uintptr, bytes int, number uint64) int {
	value, _ := kept.Load(h)
	s := value.(*step)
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
