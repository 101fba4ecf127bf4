package api

import (
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// maxPublicConnections keeps those who need no token to connect from using up
	// the descriptors and memory that commands need.
	maxPublicConnections = 256
	// firstRequestTime is how long a new connection keeps its place without having asked anything.
	firstRequestTime = 250 * time.Millisecond
)

// admission is a listener that limits an http.Server's connections. At the limit,
// one that has no request in progress makes way for a newcomer, so that idle clients
// cannot starve a health check. While all are busy, newcomers wait in the kernel's queue.
type admission struct {
	net.Listener
	limit           int
	changed, closed chan struct{}

	mu sync.Mutex
	// spare says from when each connection may be closed. It is zero during a request.
	spare map[net.Conn]time.Time
}

func newAdmission(listener net.Listener, limit int) *admission {
	return &admission{
		Listener: listener, limit: limit, spare: map[net.Conn]time.Time{},
		changed: make(chan struct{}, 1), closed: make(chan struct{}),
	}
}

func (a *admission) Accept() (net.Conn, error) {
	conn, err := a.Listener.Accept()
	if err != nil {
		return nil, err
	}
	for !a.admit(conn) {
		select {
		case <-a.changed:
		case <-time.After(firstRequestTime / 4):
		case <-a.closed:
			conn.Close()
			return nil, net.ErrClosed
		}
	}
	return conn, nil
}

// admit gives conn a free place, or that of the connection which has been spare for longest.
func (a *admission) admit(conn net.Conn) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.spare) >= a.limit {
		var oldest net.Conn
		earliest := time.Now()
		for other, since := range a.spare {
			if !since.IsZero() && !since.After(earliest) {
				oldest, earliest = other, since
			}
		}
		if oldest == nil {
			return false
		}
		oldest.Close()
		delete(a.spare, oldest)
	}
	a.spare[conn] = time.Now().Add(firstRequestTime)
	return true
}

// track is the server's ConnState.
func (a *admission) track(conn net.Conn, state http.ConnState) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, admitted := a.spare[conn]; !admitted {
		return
	}
	switch state {
	case http.StateNew:
	case http.StateActive:
		a.spare[conn] = time.Time{}
	case http.StateIdle:
		a.spare[conn] = time.Now()
	case http.StateClosed, http.StateHijacked:
		delete(a.spare, conn)
	}
	select {
	case a.changed <- struct{}{}:
	default:
	}
}

// Close is called once: http.Server sees to that.
func (a *admission) Close() error {
	close(a.closed)
	return a.Listener.Close()
}
