//go:build !linux

package output

func mapsQuickly(Handle) bool { return false }
