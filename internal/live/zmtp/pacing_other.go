//go:build !linux

package zmtp

import "net"

func useRenoOnLoopback(*net.TCPListener) {}
