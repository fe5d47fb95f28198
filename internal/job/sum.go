package job

import (
	"context"
	"errors"
)

// Sum is under construction.
type Sum struct{}

// Check implements Job.
func (*Sum) Check() error { return errors.ErrUnsupported }

// Run implements Job.
func (*Sum) Run(context.Context, Env, Inputs, Outputs) (Report, error) {
	return nil, errors.ErrUnsupported
}
