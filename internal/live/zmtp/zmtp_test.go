package zmtp

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestPartsOfAnySizeArriveOrArePassedOver(t *testing.T) {
	p, err := Publish("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	c, err := Subscribe(t.Context(), strings.TrimPrefix(p.Address(), "tcp://"))
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	<-p.Joined()
	sizes := []int{0, 1, 255, 256, maxCommand, 1 << 20}
	go func() {
		defer p.Close()
		for _, size := range sizes {
			p.Send(make([]byte, size), bytes.Repeat([]byte{7}, size+1))
		}
	}()
	for _, size := range sizes {
		first, _ := c.Next()
		second, _ := c.Next()
		got := make([]byte, second.Size)
		if err := c.Read(got); err != nil || first != (Part{size, true}) || second.More || bytes.Count(got, []byte{7}) != size+1 {
			t.Fatalf("size %d: got %+v and %+v, error %v", size, first, second, err)
		}
	}
	if _, err := c.Next(); err != io.EOF { //nolint:errorlint // it is not wrapped
		t.Errorf("after the end got %v", err)
	}
}

func greetingOf(minor byte, mechanism string) string {
	greeting := [64]byte{0: 0xFF, 9: 0x7F, 3, minor}
	copy(greeting[12:], mechanism)
	return string(greeting[:])
}

func ready(kind string) string {
	return "\x04\x19\x05READY\x0bsocket-type\x00\x00\x00\x03" + kind
}

// talkTo has a subscriber read a script up to its first part, and returns what it wrote.
func talkTo(t *testing.T, script string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	heard := make(chan []byte)
	go func() {
		peer, _ := listener.Accept()
		defer peer.Close()
		_, _ = io.WriteString(peer, script)
		all, _ := io.ReadAll(peer)
		heard <- all
	}()
	c, err := Subscribe(t.Context(), listener.Addr().String())
	if err == nil {
		_, err = c.Next()
		_ = c.Close()
	}
	return string(<-heard), err
}

func TestSubscriberSpeaksBothVersionsAndAnswersPings(t *testing.T) {
	for script, want := range map[string]string{
		greetingOf(0, "NULL") + ready("PUB"):                                 "SUB\x00\x01\x01",
		greetingOf(1, "NULL") + ready("PUB") + "\x04\x0a\x04PING\x00\x05abc": "SUB\x04\x0a\x09SUBSCRIBE\x04\x08\x04PONGabc",
	} {
		if got, err := talkTo(t, script+"\x00\x00"); err != nil || !strings.HasSuffix(got, want) {
			t.Errorf("wrote %q, want the end %q; error %v", got, want, err)
		}
	}
}

func TestWrongPeerIsNamed(t *testing.T) {
	good := greetingOf(1, "NULL")
	for script, want := range map[string]string{
		"HTTP/1.1 400 Bad Request\r\n": "does not speak ZMTP", greetingOf(1, "CURVE"): `"CURVE"`, good + ready("REP"): `"REP" socket`,
		good + "\x06\xff\xff\xff\xff\xff\xff\xff\xff": "past the limit", good + "\x04\x01\x09": "no name", good + ready("PUB") + "\x80\x00": "unknown flags",
	} {
		if _, err := talkTo(t, script); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", script, err, want)
		}
	}
}

func TestAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"tcp://host:1": "host:1", "\thost:1\r\n": "host:1", "tcp://*:2": ":2", "tcp://[::1]:3": "[::1]:3", "tcp://host": "", "udp://host:1": "", "tcp://host:70000": "", "tcp://:1": "",
	} {
		if got, err := ParseAddress(address); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, error %v", address, got, err)
		}
	}
}

func TestPartsOfAnySizeArriveWhole(t *testing.T) {
	memory := make([]byte, 24<<20) // more than the socket holds
	_, _ = rand.NewChaCha8([32]byte{}).Read(memory)
	parts := [][]byte{memory[:1], memory[5:320005], memory, memory[:0], memory[len(memory)-9:]}
	p, err := Publish("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	// The first subscriber leaves in the middle of a part, which the second must not get.
	for _, leaves := range []bool{true, false} {
		c, err := Subscribe(t.Context(), strings.TrimPrefix(p.Address(), "tcp://"))
		if err != nil {
			t.Fatal(err)
		}
		for len(p.appendSubscribers(nil)) == 0 {
			time.Sleep(time.Millisecond)
		}
		var sender sync.WaitGroup
		sender.Go(func() {
			for _, part := range parts {
				p.Send([]byte("head"), part)
			}
			if leaves {
				p.Send(nil, memory)
			}
		})
		for i, want := range parts {
			first, _ := c.Next()
			second, _ := c.Next()
			got := make([]byte, second.Size)
			if err := c.Read(got); err != nil || first.Size != 4 || !bytes.Equal(got, want) {
				t.Errorf("part %d differs; error %v", i, err)
			}
		}
		if leaves {
			_, _ = c.Next()
		}
		_ = c.Close()
		sender.Wait()
		for len(p.appendSubscribers(nil)) > 0 {
			time.Sleep(time.Millisecond)
		}
	}
}
