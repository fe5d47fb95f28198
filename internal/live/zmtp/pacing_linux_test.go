package zmtp

import (
	"net"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestLoopbackIsNotPaced(t *testing.T) {
	p, err := Publish("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	c, err := Subscribe(t.Context(), strings.TrimPrefix(p.Address(), "tcp://"))
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	<-p.Joined()
	raw, _ := p.appendSubscribers(nil)[0].socket.(*net.TCPConn).SyscallConn()
	var control string
	_ = raw.Control(func(fd uintptr) { control, err = unix.GetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION) })
	if control != "reno" {
		t.Errorf("the congestion control is %q; error %v", control, err)
	}
}
