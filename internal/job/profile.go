package job

import (
	"context"
	"errors"
)

// Profile is under construction.
type Profile struct{}

// Check implements Job.
func (*Profile) Check() error { return errors.ErrUnsupported }

// Run implements Job.
func (*Profile) Run(context.Context, Env, Inputs, Outputs) (Report, error) {
	return nil, errors.ErrUnsupported
}
