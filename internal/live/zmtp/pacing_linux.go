package zmtp

import (
	"net"

	"golang.org/x/sys/unix"
)

// useRenoOnLoopback gives a loopback listener's connections Reno. Where BBR is the default,
// it meters segments out on a timer, with no network to protect. Every user may
// choose Reno, and a refusal costs only speed.
func useRenoOnLoopback(listener *net.TCPListener) {
	if raw, err := listener.SyscallConn(); err == nil && listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") })
	}
}
