package team

import "golang.org/x/sys/unix"

// yield offers the core to another thread, which may be the awaited one.
func yield() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
