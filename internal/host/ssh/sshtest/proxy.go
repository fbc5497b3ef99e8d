package sshtest

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy stands between clients and a Server, as a network that can be slow or fail.
type Proxy struct {
	Port int
	// Down hangs up on each new connection.
	Down  atomic.Bool
	delay time.Duration

	mu    sync.Mutex
	links []*link
}

// link is one connection. Its fields are guarded by the proxy's lock.
type link struct {
	client, server net.Conn
	frozen         bool
	// trips is how many round trips the client has waited for, one after another.
	trips int
	// served is the depth of the deepest request that has reached the server.
	served int
}

// Proxy returns a proxy for the length of a test, which holds data for delay each way.
func (s *Server) Proxy(t testing.TB, delay time.Duration) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Port: listener.Addr().(*net.TCPAddr).Port, delay: delay}
	t.Cleanup(func() { listener.Close(); p.Drop() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if p.Down.Load() {
				client.Close()
				continue
			}
			server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", s.Port))
			if err != nil {
				client.Close()
				continue
			}
			l := &link{client: client, server: server}
			p.mu.Lock()
			p.links = append(p.links, l)
			p.mu.Unlock()
			go p.carry(l, client, server, func() int { return l.trips + 1 }, &l.served)
			go p.carry(l, server, client, func() int { return l.served }, &l.trips)
		}
	}()
	return p
}

// carry moves one direction's data. Each piece bears its sender's depth, as in a Lamport clock.
func (p *Proxy) carry(l *link, from, to net.Conn, depth func() int, reached *int) {
	type piece struct {
		data  []byte
		depth int
		due   time.Time
	}
	pieces := make(chan piece, 1024)
	go func() {
		defer to.Close()
		for piece := range pieces {
			time.Sleep(time.Until(piece.due))
			p.mu.Lock()
			*reached = max(*reached, piece.depth)
			p.mu.Unlock()
			_, _ = to.Write(piece.data) // the other direction notices a failure
		}
	}()
	defer close(pieces)
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		p.mu.Lock()
		next, frozen := piece{append([]byte(nil), buffer[:n]...), depth(), time.Now().Add(p.delay)}, l.frozen
		p.mu.Unlock()
		if !frozen {
			pieces <- next
		}
	}
}

// Trips counts the round trips so far, with requests that travel together as one.
func (p *Proxy) Trips() (trips int) {
	p.each(func(l *link) { trips += l.trips })
	return trips
}

// Drop closes the present connections.
func (p *Proxy) Drop() { p.each(func(l *link) { l.client.Close(); l.server.Close() }) }

// Freeze makes the present connections lose all data, without closing.
func (p *Proxy) Freeze() { p.each(func(l *link) { l.frozen = true }) }

func (p *Proxy) each(do func(*link)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.links {
		do(l)
	}
}
