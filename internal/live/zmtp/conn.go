// Package zmtp speaks enough of ZeroMQ's wire protocol, ZMTP 3.0 and 3.1 (RFC 23
// and 37), for PUB and SUB sockets over TCP without security.
//
// Unlike libzmq it has no queue: a subscriber reads each part of a message
// straight into memory of its own choice.
package zmtp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The flags of a part.
const (
	flagMore    = 1
	flagLong    = 2
	flagCommand = 4
)

const (
	maxCommand = 4096 // also the size of the read buffer, which longer parts bypass
	// peerTimeout is how long a peer may take over a handshake, or over a part that has begun.
	peerTimeout = 10 * time.Second
)

// ParseAddress turns tcp://HOST:PORT into HOST:PORT. The host * is every interface.
func ParseAddress(address string) (string, error) {
	host, port, err := net.SplitHostPort(strings.TrimPrefix(strings.TrimSpace(address), "tcp://"))
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || host == "" || strings.Contains(host, "/") {
		return "", fmt.Errorf("%q is not an address: write tcp://HOST:PORT, such as tcp://localhost:30001", address)
	}
	if host == "*" {
		host = ""
	}
	return net.JoinHostPort(host, port), nil
}

// Part is the start of a part of a message.
type Part struct {
	Size int
	More bool // another part of the same message follows
}

// Conn is a connection after its handshake. One goroutine may read it.
type Conn struct {
	socket     net.Conn
	in         *bufio.Reader
	unread     int // of the current part
	subscribed func(bool)

	writing sync.Mutex
	head    []byte
	pieces  [2][]byte
	vector  net.Buffers
}

// handshake greets the peer as a socket of one type, and demands the other. It
// returns whether the peer speaks 3.1 or later.
func handshake(socket net.Conn, own, other string) (c *Conn, recent bool, err error) {
	c = &Conn{socket: socket, in: bufio.NewReaderSize(socket, maxCommand), subscribed: func(bool) {}}
	_ = socket.SetDeadline(time.Now().Add(peerTimeout))
	defer func() { _ = socket.SetDeadline(time.Time{}) }()
	greeting := [64]byte{0: 0xFF, 9: 0x7F, 3, 1, 'N', 'U', 'L', 'L'}
	if _, err := socket.Write(greeting[:]); err != nil {
		return nil, false, err
	}
	if start, err := c.in.Peek(11); err != nil {
		return nil, false, fmt.Errorf("no ZeroMQ greeting: %w", err)
	} else if start[0] != 0xFF || start[9]&1 == 0 || start[10] < 3 {
		return nil, false, errors.New("it does not speak ZMTP 3, as ZeroMQ 4 does")
	}
	if _, err := io.ReadFull(c.in, greeting[:]); err != nil {
		return nil, false, err
	}
	if mechanism := bytes.TrimRight(greeting[12:32], "\x00"); string(mechanism) != "NULL" {
		return nil, false, fmt.Errorf("it demands the security mechanism %q", mechanism)
	}
	if err := c.command("READY", []byte("\x0bSocket-Type\x00\x00\x00\x03"+own)); err != nil {
		return nil, false, err
	}
	flags, err := c.start()
	if err != nil {
		return nil, false, err
	}
	name, properties, err := c.readCommand()
	if err != nil {
		return nil, false, err
	}
	if flags&flagCommand == 0 || string(name) != "READY" {
		return nil, false, fmt.Errorf("it answered the handshake with %.40q", name)
	}
	if kind := socketType(properties); strings.TrimPrefix(kind, "X") != other {
		return nil, false, fmt.Errorf("it is a %.10q socket, not a %s socket", kind, other)
	}
	return c, greeting[10] > 3 || greeting[11] > 0, nil
}

func socketType(properties []byte) string {
	for len(properties) > 0 && len(properties) >= 5+int(properties[0]) {
		name, rest := properties[1:1+int(properties[0])], properties[1+int(properties[0]):]
		size := min(int(binary.BigEndian.Uint32(rest)), len(rest)-4)
		if strings.EqualFold(string(name), "Socket-Type") {
			return string(rest[4:][:size])
		}
		properties = rest[4+size:]
	}
	return ""
}

// start reads the flags and the size of a part or command.
func (c *Conn) start() (flags byte, err error) {
	head, err := c.in.Peek(2)
	if err != nil {
		return 0, err
	}
	flags, c.unread = head[0], int(head[1])
	if flags > flagMore|flagLong|flagCommand {
		return 0, fmt.Errorf("a part starts with the unknown flags %#x", flags)
	}
	if flags&flagLong != 0 {
		if head, err = c.in.Peek(9); err != nil {
			return 0, err
		}
		c.unread = int(min(binary.BigEndian.Uint64(head[1:]), math.MaxInt))
	}
	_, err = c.in.Discard(len(head))
	return flags, err
}

// readCommand returns slices that are valid until the next read.
func (c *Conn) readCommand() (name, data []byte, err error) {
	if c.unread > maxCommand {
		return nil, nil, fmt.Errorf("a command of %d bytes is past the limit of %d", c.unread, maxCommand)
	}
	body, err := c.in.Peek(c.unread)
	if err != nil {
		return nil, nil, err
	}
	if len(body) == 0 || int(body[0]) >= len(body) {
		return nil, nil, errors.New("a command has no name")
	}
	return body[1 : 1+int(body[0])], body[1+int(body[0]):], c.skip()
}

func (c *Conn) skip() error {
	if c.unread > c.in.Buffered() {
		c.setReadDeadline()
		defer c.clearReadDeadline()
	}
	_, err := c.in.Discard(c.unread)
	c.unread = 0
	return err
}

func (c *Conn) setReadDeadline()   { _ = c.socket.SetReadDeadline(time.Now().Add(peerTimeout)) }
func (c *Conn) clearReadDeadline() { _ = c.socket.SetReadDeadline(time.Time{}) }

// Next waits for the next part, and passes over what is unread of the last. It
// answers heartbeats, which may come between the parts of a message.
func (c *Conn) Next() (Part, error) {
	if err := c.skip(); err != nil {
		return Part{}, err
	}
	for {
		flags, err := c.start()
		if err != nil || flags&flagCommand == 0 {
			return Part{c.unread, flags&flagMore != 0}, err
		}
		name, data, err := c.readCommand()
		switch string(name) {
		case "PING":
			const timeToLive, longestContext = 2, 16
			err = c.command("PONG", data[min(timeToLive, len(data)):min(timeToLive+longestContext, len(data))])
		case "SUBSCRIBE", "CANCEL":
			c.subscribed(string(name) == "SUBSCRIBE")
		case "ERROR":
			err = fmt.Errorf("the peer reports %.80q", data[min(1, len(data)):])
		}
		if err != nil {
			return Part{}, err
		}
	}
}

// Read fills into, which is no longer than what is left of the current part.
func (c *Conn) Read(into []byte) error {
	if len(into) > c.in.Buffered() {
		c.setReadDeadline()
		defer c.clearReadDeadline()
	}
	n, err := io.ReadFull(c.in, into)
	c.unread -= n
	return err
}

// Close ends the connection, and any read that waits on it.
func (c *Conn) Close() error { return c.socket.Close() }

func appendStart(head []byte, flags byte, size int) []byte {
	if size <= math.MaxUint8 {
		return append(head, flags, byte(size))
	}
	return binary.BigEndian.AppendUint64(append(head, flags|flagLong), uint64(size))
}

func (c *Conn) command(name string, data []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.head = append(append(appendStart(c.head[:0], flagCommand, 1+len(name)+len(data)), byte(len(name))), name...)
	return c.flush(data)
}

// send writes a message of two parts, or of one if second is nil.
func (c *Conn) send(first, second []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if second == nil {
		c.head = appendStart(c.head[:0], 0, len(first))
		return c.flush(first)
	}
	c.head = appendStart(append(appendStart(c.head[:0], flagMore, len(first)), first...), 0, len(second))
	return c.flush(second)
}

func (c *Conn) flush(tail []byte) error {
	_ = c.socket.SetWriteDeadline(time.Now().Add(peerTimeout))
	c.pieces = [2][]byte{c.head, tail}
	c.vector = c.pieces[:]
	_, err := c.vector.WriteTo(c.socket)
	return err
}
