package zmtp

import (
	"context"
	"net"
)

// Subscribe connects to the publisher at HOST:PORT, and asks for every message.
func Subscribe(ctx context.Context, address string) (*Conn, error) {
	// The dialer's keep-alive probes notice a host that has gone without a word.
	socket, err := (&net.Dialer{Timeout: peerTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	c, recent, err := handshake(socket, "SUB", "PUB")
	if err == nil && recent {
		err = c.command("SUBSCRIBE", nil)
	} else if err == nil {
		err = c.send([]byte{1}, nil)
	}
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	return c, nil
}
