package zmtp

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// maxPeers is the most connections that a publisher serves at once.
const maxPeers = 64

// Publisher is a PUB socket. It sends every message to every peer that has a
// subscription; libzmq's subscribers filter by topic themselves.
//
// Where libzmq would drop messages, it waits. A peer that takes nothing for 10
// seconds is disconnected.
type Publisher struct {
	listener net.Listener
	stop     context.CancelFunc
	serving  sync.WaitGroup
	joined   chan struct{} // closed by the first subscription
	joinOnce sync.Once

	mutex       sync.Mutex
	subscribers []*Conn

	sending []*Conn // Send's copy of them
}

// Publish listens at HOST:PORT.
func Publish(address string) (*Publisher, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	useRenoOnLoopback(listener.(*net.TCPListener))
	ctx, stop := context.WithCancel(context.Background())
	p := &Publisher{listener: listener, stop: stop, joined: make(chan struct{})}
	p.serving.Go(func() {
		var peers atomic.Int32
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			p.serving.Go(func() {
				defer socket.Close()
				defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
				defer peers.Add(-1)
				if peers.Add(1) <= maxPeers {
					p.serve(socket)
				}
			})
		}
	})
	return p, nil
}

// serve follows a peer's subscriptions until it leaves.
func (p *Publisher) serve(socket net.Conn) {
	c, _, err := handshake(socket, "PUB", "SUB")
	if err != nil {
		return
	}
	topics := 0
	c.subscribed = func(more bool) {
		if more {
			topics++
		} else {
			topics = max(0, topics-1)
		}
		p.list(c, topics > 0)
	}
	defer p.list(c, false)
	for first := make([]byte, 1); ; {
		part, err := c.Next()
		if err != nil {
			return
		}
		// ZMTP 3.0 subscribes with a message that starts with 1, and cancels with 0.
		if part.Size > 0 && c.Read(first) == nil && first[0] <= 1 {
			c.subscribed(first[0] == 1)
		}
	}
}

func (p *Publisher) list(c *Conn, subscribed bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.subscribers = slices.DeleteFunc(p.subscribers, func(other *Conn) bool { return other == c })
	if subscribed {
		p.subscribers = append(p.subscribers, c)
		p.joinOnce.Do(func() { close(p.joined) })
	}
}

// Address returns where the publisher listens, as tcp://HOST:PORT.
func (p *Publisher) Address() string { return "tcp://" + p.listener.Addr().String() }

// Joined is closed once a peer has subscribed.
func (p *Publisher) Joined() <-chan struct{} { return p.joined }

// Send publishes a message of two parts, or of one if second is nil. It returns
// how many subscribers it reached. One goroutine may call it.
func (p *Publisher) Send(first, second []byte) (reached int) {
	p.sending = p.appendSubscribers(p.sending[:0])
	for _, c := range p.sending {
		if c.send(first, second) == nil {
			reached++
		} else {
			_ = c.Close()
		}
	}
	return reached
}

func (p *Publisher) appendSubscribers(list []*Conn) []*Conn {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return append(list, p.subscribers...)
}

// Close lets the subscribers read to the end: closing outright, with one of
// their heartbeats unread, would reset the connection and lose the last messages.
func (p *Publisher) Close() error {
	err := p.listener.Close()
	for _, c := range p.appendSubscribers(nil) {
		_ = c.socket.(*net.TCPConn).CloseWrite()
	}
	for start := time.Now(); len(p.appendSubscribers(nil)) > 0 && time.Since(start) < peerTimeout; {
		time.Sleep(5 * time.Millisecond)
	}
	p.stop()
	p.serving.Wait()
	return err
}
