// Package fault tells a simulation that was set up wrongly from one that failed.
package fault

// Setting is a machine or a configuration that is wrong in itself.
type Setting struct {
	Key  string // of the machine, if one is at fault
	Idle bool   // its value is allowed, but cannot matter
	Text string
}

func (e Setting) Error() string { return e.Text }
