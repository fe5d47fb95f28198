package zmtp

import (
	"cmp"
	"errors"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// loan is memory whose pages sockets refer to, and do not copy. They get there
// through a pipe.
type loan struct {
	memory  []byte
	out, in int

	// The write in hand is kept here, so that it allocates nothing.
	attempt    func(socket uintptr) bool // advance, bound once
	head, part []byte                    // what is left of them
	piped      int
	err        error
}

// newLoan returns nil if the system cannot do that, as gVisor cannot.
func newLoan(memory []byte) *loan {
	var pipe [2]int
	if unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return nil
	}
	l := &loan{memory: memory, out: pipe[0], in: pipe[1]}
	l.attempt = l.advance
	_, _ = unix.FcntlInt(uintptr(l.in), unix.F_SETPIPE_SZ, 1<<20) // a smaller one takes more turns
	_, err := l.refer([]byte{0})
	if _, readErr := unix.Read(l.out, []byte{0}); err != nil || readErr != nil {
		l.end()
		return nil
	}
	return l
}

func (l *loan) covers(part []byte) bool {
	address := func(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }
	return l != nil && len(part) > 0 && len(part) <= len(l.memory) && address(part)-address(l.memory) <= uintptr(len(l.memory)-len(part))
}

// refer puts as much of part in the pipe as fits.
func (l *loan) refer(part []byte) (int, error) {
	vector := [1]unix.Iovec{{Base: &part[0]}}
	vector[0].SetLen(len(part))
	return unix.Vmsplice(l.in, vector[:], unix.SPLICE_F_NONBLOCK)
}

// write sends a copy of head, and then part. An error ends the loan, since it
// leaves bytes in the pipe.
func (l *loan) write(socket syscall.RawConn, head, part []byte) error {
	l.head, l.part, l.err = head, part, nil
	err := socket.Write(l.attempt)
	if err = cmp.Or(err, l.err); err != nil {
		l.end()
	}
	return err
}

// advance goes on until all is sent or the socket is full.
func (l *loan) advance(socket uintptr) (done bool) {
	for len(l.part) > 0 || l.piped > 0 {
		var n int
		var err error
		switch {
		case len(l.head) > 0:
			n, err = unix.SendmsgN(int(socket), l.head, nil, nil, unix.MSG_MORE)
			l.head = l.head[max(0, n):]
		case l.piped == 0:
			n, err = l.refer(l.part)
			l.piped, l.part = max(0, n), l.part[max(0, n):]
		default:
			sent, spliceErr := unix.Splice(l.out, nil, int(socket), nil, l.piped, 0)
			l.piped, err = l.piped-max(0, int(sent)), spliceErr
		}
		if errors.Is(err, unix.EAGAIN) {
			return false
		} else if err != nil && !errors.Is(err, unix.EINTR) {
			l.err = err
			break
		}
	}
	return true
}

func (l *loan) end() {
	if l != nil && l.memory != nil {
		l.memory = nil
		_, _ = unix.Close(l.in), unix.Close(l.out)
	}
}
