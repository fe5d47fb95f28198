// Package monitor serves a live session's page and its Prometheus metrics.
//
// It is read-only. Browsers ask for what they show, so a slow one holds up
// nothing but itself.
package monitor

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/live"
)

//go:embed page
var page embed.FS

const (
	maxConnections = 128
	clientTimeout  = 5 * time.Second // for a request to come, and for its answer to be taken
	freshFor       = 200 * time.Millisecond

	samplePause  = 500 * time.Millisecond
	keptSamples  = 240
	recentWindow = 4 // samples, over which rates and loads are taken
)

// Session is what a Server shows.
type Session interface {
	Status() live.Status
	Report(kind live.Fault, format string, args ...any)
}

// Server serves a View, and a session's status.
type Server struct {
	View
	listener net.Listener
	session  Session

	serving sync.Mutex
	recent  []sample // oldest first
	history []point
	answer  []byte // shared by all browsers while it is fresh
	made    time.Time
}

type sample struct {
	live.Status
	at time.Time
}

// point holds frames a second.
type point struct {
	Processed float64 `json:"processed"`
	Lost      float64 `json:"lost"` // dropped, skipped or missing
}

// Listen takes [HOST:]PORT, and without a host binds to loopback.
func Listen(ctx context.Context, address string) (*Server, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = "", address
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, fmt.Errorf("%q is not an address for %w: write PORT or HOST:PORT, such as 8080", address, option.Named("http"))
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, fmt.Errorf("cannot serve the page: %w", err)
	}
	return &Server{listener: listener, history: []point{}}, nil
}

// URL returns the page's address.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() + "/" }

// Serve serves until ctx ends.
func (s *Server) Serve(ctx context.Context, session Session) {
	s.session = session
	s.sample()
	files, _ := fs.Sub(page, "page")
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServerFS(files))
	routes.HandleFunc("GET /view.json", s.sender("application/json", s.view))
	routes.HandleFunc("GET /metrics", s.sender("text/plain; version=0.0.4; charset=utf-8", func() []byte { return metrics(session.Status()) }))
	var connections atomic.Int32
	server := &http.Server{
		ReadTimeout: clientTimeout, WriteTimeout: clientTimeout, IdleTimeout: 2 * clientTimeout, MaxHeaderBytes: 64 << 10, ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src data:")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Cache-Control", "no-store")
			routes.ServeHTTP(w, r)
		}),
		ConnState: func(c net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				connections.Add(-1)
			} else if state == http.StateNew && connections.Add(1) > maxConnections {
				_ = c.Close()
			}
		},
	}
	defer server.Close()
	go func() { _ = server.Serve(stallListener{s.listener, session}) }()
	for ticks := time.Tick(samplePause); ctx.Err() == nil; s.sample() {
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

func (s *Server) sender(contentType string, content func() []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write(content())
	}
}

// stallListener reports the connections whose answers are not taken in time.
type stallListener struct {
	net.Listener
	session Session
}

type stallConn struct {
	net.Conn
	session Session
}

func (l stallListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return stallConn{c, l.session}, err
}

func (c stallConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.session.Report(live.StalledBrowser, "the browser at %v has stalled for %v, and is disconnected", c.RemoteAddr(), clientTimeout)
	}
	return n, err
}

func (s *Server) sample() {
	now := sample{s.session.Status(), time.Now()}
	s.serving.Lock()
	defer s.serving.Unlock()
	if len(s.recent) > 0 {
		s.history = append(s.history[max(0, len(s.history)+1-keptSamples):], now.rates(s.recent[len(s.recent)-1]))
	}
	s.recent = append(s.recent[max(0, len(s.recent)+1-recentWindow):], now)
}

func (s sample) rates(earlier sample) point {
	lost := func(c live.Counts) int64 { return c.Dropped + c.Skipped + c.Missing }
	seconds := max(s.at.Sub(earlier.at), time.Millisecond).Seconds()
	return point{float64(s.Processed-earlier.Processed) / seconds, float64(lost(s.Counts)-lost(earlier.Counts)) / seconds}
}

type load struct {
	Engine string  `json:"engine"`
	Share  float64 `json:"share"`
}

var engines = []string{live.Receive, live.Record, pipeline.Read, pipeline.Compute, pipeline.Upload, pipeline.Kernel, pipeline.Download, pipeline.Write}

// view returns all that the page shows. Only the page may rely on its form.
func (s *Server) view() []byte {
	s.serving.Lock()
	defer s.serving.Unlock()
	if time.Since(s.made) < freshFor {
		return s.answer
	}
	now, before := sample{s.session.Status(), time.Now()}, s.recent[0]
	loads := []load{}
	for _, engine := range engines {
		if busy, used := now.Busy[engine]; used {
			loads = append(loads, load{engine, min(1, float64(busy-before.Busy[engine])/float64(max(1, now.at.Sub(before.at))))})
		}
	}
	slices.Reverse(now.Notices)
	s.answer, _ = json.Marshal(map[string]any{
		"counts": now.Counts, "acquiring": now.Acquiring, "buffer": now.Buffer, "ports": now.Ports, "notices": now.Notices, "loads": loads,
		"rate": now.rates(before).Processed, "latency": now.Latency.Since(before.Latency).Quantiles(),
		"history": s.history, "history_step": samplePause.Seconds(), "history_length": keptSamples, "pictures": s.pictures(),
	})
	s.made = time.Now()
	return s.answer
}
