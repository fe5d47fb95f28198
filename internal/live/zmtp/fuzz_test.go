package zmtp

import (
	"bytes"
	"net"
	"syscall"
	"testing"
	"time"
)

// recordedPeer plays bytes back, and ignores what it is sent.
type recordedPeer struct {
	net.Conn
	sent *bytes.Reader
}

func (p recordedPeer) Read(into []byte) (int, error)       { return p.sent.Read(into) }
func (recordedPeer) Write(data []byte) (int, error)        { return len(data), nil }
func (recordedPeer) SetDeadline(time.Time) error           { return nil }
func (recordedPeer) SetReadDeadline(time.Time) error       { return nil }
func (recordedPeer) SetWriteDeadline(time.Time) error      { return nil }
func (recordedPeer) SyscallConn() (syscall.RawConn, error) { return nil, nil }

func FuzzPeer(f *testing.F) {
	greeting := [64]byte{0: 0xFF, 9: 0x7F, 3, 1, 'N', 'U', 'L', 'L'}
	ready := string(greeting[:]) + "\x04\x19\x05READY\x0bSocket-Type\x00\x00\x00\x03PUB"
	if _, _, err := handshake(recordedPeer{sent: bytes.NewReader([]byte(ready))}, "SUB", "PUB"); err != nil {
		f.Fatal(err)
	}
	f.Add([]byte(ready + "\x01\x02{}\x04\x08\x04PING\x00\x01a\x02\x00\x00\x00\x00\x00\x00\x00\x03abc"))
	f.Add([]byte(ready + "\x04\x08\x05ERROR\x01x"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		c, _, err := handshake(recordedPeer{sent: bytes.NewReader(sent)}, "SUB", "PUB")
		for err == nil {
			var part Part
			if part, err = c.Next(); err != nil {
				return
			}
			start := make([]byte, min(part.Size, 16))
			if err = c.Read(start); err == nil && !bytes.Contains(sent, start) {
				t.Fatalf("%q was read, and never sent", start)
			}
		}
	})
}
