package event

// SettingError is a machine or a configuration that is wrong in itself.
type SettingError struct {
	Key  string // of the machine, if one is at fault
	Idle bool   // its value is allowed, but cannot matter
	Text string
}

func (e SettingError) Error() string { return e.Text }
